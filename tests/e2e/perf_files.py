"""Writes perf.data files, for what perf cannot record on a test machine. As a program, it writes
the fuzzer's seeds into a folder."""

import struct
import sys
from pathlib import Path

IP, TID, TIME, READ, CALLCHAIN, PERIOD = 1, 2, 4, 16, 32, 256
BRANCHES, REGISTERS, STACK, IDENTIFIER = 1 << 11, 1 << 12, 1 << 13, 1 << 16
USUAL = IP | TID | TIME | PERIOD | CALLCHAIN | IDENTIFIER
IN_KERNEL, IN_USER = 1, 2
KERNEL_PART, USER_PART, DEFERRED_PART = 2**64 - 128, 2**64 - 512, 2**64 - 640
KERNEL_TEXT = 0xFFFFFFFF81001000  # as in no running kernel, whose symbols would slow the fuzzer
CYCLES, CPU_CLOCK, DUMMY = (0, 0), (1, 0), (1, 9)


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def padded(text):
    return text.encode().ljust(len(text.encode()) // 8 * 8 + 8, b"\0")


def sized(text):
    return struct.pack("<I", len(padded(text))) + padded(text)


def record(number, body=b"", misc=0):
    return struct.pack("<IHH", number, misc, 8 + len(body)) + body


ROUND_END = record(68)


def event(which, name, fields=USUAL, frequency=4000, read_format=0, branches=0, registers=0):
    flags = 1 << 10 | 1 << 18  # freq and sample_id_all
    head = struct.pack("<II", which[0], 128) + words(which[1], frequency, fields, read_format, flags)
    return (head.ljust(72, b"\0") + words(branches, registers)).ljust(128, b"\0"), name


def timed(number, body, time, misc=IN_USER):
    return record(number, body + words(0, time, 1), misc)


def comm(pid, name, time=0, tid=None, is_exec=False):
    return timed(3, struct.pack("<II", pid, tid or pid) + padded(name), time, is_exec << 13)


def fork(pid, parent, time, tid=None, number=7):
    return timed(number, struct.pack("<IIIIQ", pid, parent, tid or pid, parent, time), time, 0)


def leave(pid, time, tid=None):
    return fork(pid, 1, time, tid, number=4)


def mapping(pid, start, size, path, offset=0, time=0, mode=IN_USER, inode=0):
    body = struct.pack("<II", pid, pid) + words(start, size, offset, 0, inode, 0, 5)
    return timed(10, body + padded(str(path)), time, mode)


def kernel_mapping(start=KERNEL_TEXT):
    return mapping(2**32 - 1, start, 1 << 24, "[kernel.kallsyms]_text", start, mode=IN_KERNEL)


def kernel_symbol(start, size, name):
    return timed(17, struct.pack("<QIHH", start, size, 1, 0) + padded(name), 0, 0)


def deferred_chain(cookie, user, time):
    return timed(22, words(cookie, len(user), *user), time)


def lost(count, time):
    return timed(2, words(1, count), time, 0)


def sample(pid, time, period, user=(), kernel=(), event_id=1, tid=None, read=b"", rest=b""):
    """Of an event with the USUAL fields. Events' ids count from 1."""
    chain = ([KERNEL_PART, *kernel] if kernel else []) + ([USER_PART, *user] if user else [])
    body = words(event_id, [*kernel, *user, 0][0]) + struct.pack("<II", pid, tid or pid)
    body += words(time, period) + read + words(len(chain), *chain) + rest
    return record(9, body, IN_KERNEL if kernel else IN_USER)


def build_id(path, digits, mode=IN_USER):
    body = struct.pack("<i20sI", -1, bytes.fromhex(digits), len(digits) // 2)
    return record(67, body + padded(str(path)), mode | 1 << 15)


def compressed(records, piece, is_padded):
    """One zstd stream of stored blocks, cut into records with no regard for what it holds."""
    data = b"".join(records)
    stream = b"\x28\xb5\x2f\xfd\x00\x50"
    for start in range(0, len(data), 1000):
        block = data[start:start + 1000]
        stream += (len(block) << 3).to_bytes(3, "little") + block
    pieces = [stream[start:start + piece] for start in range(0, len(stream), piece)]
    return [record(83, words(len(part)) + part + b"\xff" * (-len(part) % 8)) if is_padded
            else record(81, part) for part in pieces]


def features_of(events, processor, more):
    names = b"".join(attributes + struct.pack("<I", 1) + sized(name) + words(number)
                     for number, (attributes, name) in enumerate(events, 1))
    return {3: sized("elsewhere"), 4: sized("5.4.0"), 6: sized(processor),
            11: struct.pack("<I", 2) + sized("perf") + sized("record"),
            12: struct.pack("<II", len(events), 128) + names, **more}


def perf_file(events, records, build_ids=(), processor="x86_64", features=None):
    sections = features_of(events, processor, {2: b"".join(build_ids), **(features or {})})
    ids = words(*range(1, len(events) + 1))
    entries = b"".join(attributes + words(104 + 8 * index, 8)
                       for index, (attributes, _) in enumerate(events))
    data, start = b"".join(records), 104 + len(ids) + len(entries)
    head = b"PERFILE2" + words(104, 144, 104 + len(ids), len(entries), start, len(data), 0, 0)
    head += sum(1 << number for number in sections).to_bytes(32, "little")
    table, contents = b"", b""
    for _, section in sorted(sections.items()):
        table += words(start + len(data) + 16 * len(sections) + len(contents), len(section))
        contents += section
    return head + ids + entries + data + table + contents


def perf_pipe(events, records):
    head = [record(64, attributes + words(number))
            for number, (attributes, _) in enumerate(events, 1)]
    head += [record(80, words(number) + section)
             for number, section in features_of(events, "x86_64", {}).items()]
    return b"PERFILE2" + words(16) + b"".join(head + list(records))


def seeds():
    clock, code = [event(CPU_CLOCK, "cpu-clock:ppp")], 0x402500
    start = [kernel_mapping(), mapping(0, 2**64 - 4096, 2048, "/a-b.ko", mode=IN_KERNEL),
             kernel_symbol(2**64 - 2048, 64, "bpf_prog"), comm(7, "a", 1, is_exec=True),
             mapping(7, 0x402000, 0x4000, "/a", 0x2000, 2), mapping(7, 0x9000, 0x1000, "//anon"),
             mapping(7, 0xA000, 0x2000, "[vdso]"), mapping(7, 0xC000, 0x1000, "/b.so (deleted)")]
    life = [sample(7, 9, 100, [code, 0x9008, 0xC008], [KERNEL_TEXT + 20, 2**64 - 2040]),
            fork(8, 7, 5), fork(7, 7, 6, tid=9), ROUND_END, sample(8, 7, 100, [0xA900, code]),
            sample(7, 9, 1, [DEFERRED_PART, 5], [KERNEL_TEXT]), deferred_chain(5, [code, 0x9008], 10),
            lost(3, 10), comm(8, "b", 11, is_exec=True), ROUND_END, leave(8, 12)]
    ids = [build_id("[kernel.kallsyms]", "ab" * 20, IN_KERNEL), build_id("/b.so", "cd" * 8)]
    kallsyms = f"\n{KERNEL_TEXT:x} T _text\n{KERNEL_TEXT + 16:x} T f\n{KERNEL_TEXT + 99:x} t g\n"
    times = {21: words(7, 9), 29: words(1, 10**18, 3)}
    yield "chains", perf_file(clock, start + life, ids, features=times) + kallsyms.encode()
    yield "pipe", perf_pipe(clock, ids + start + life + [record(78, words(2, 1) + padded("x:u"))])
    for is_padded in (False, True):
        yield f"packed-{is_padded}", perf_file(clock, compressed(start + life, 300, is_padded))
    copy = words(2, 0x7000, 0x7000, code, 64, *[code + 9] * 8, 64)
    dwarf = event(CYCLES, "cycles:uP", USUAL | REGISTERS | STACK, registers=0x1C0)
    yield "copy", perf_file([dwarf], start + [sample(7, 9, 5, rest=copy)])
    # x29, the link register, sp and pc, in the code of tests/fixtures/aarch64.tar.gz's app
    low = [mapping(7, 0x400000, 0x1000, "/a"), mapping(7, 0xFFFF0000A000, 0x1000, "[vdso]")]
    signed, registers = 0x400414 | 0x55 << 48, 0xF << 29
    copy = words(2, 0x7000, signed, 0x7000, 0x4003F4, 64, *[0x7010, signed] * 3, 0, 0xFFFF0000A7DC, 64)
    dwarf = event(CYCLES, "cycles", USUAL | REGISTERS | STACK, registers=registers)
    yield "aarch64-copy", perf_file([dwarf], low + [sample(7, 9, 5, rest=copy)], processor="aarch64")
    leaf = event(CYCLES, "cycles", USUAL | REGISTERS, registers=1 << 30)
    yield "aarch64-chain", perf_file([leaf], low + [sample(7, 9, 5, [0x4003F4, signed], rest=words(2, signed))],
                                     processor="aarch64")
    calls = event(CYCLES, "cpu/cycles/P", USUAL | BRANCHES, branches=1 << 11)
    yield "calls", perf_file([calls], start + [sample(7, 9, 5, [code], rest=words(1, code, code, 0))])
    group = [event(which, "e", USUAL | READ, read_format=12) for which in (CYCLES, CPU_CLOCK)]
    counts = [sample(7, time, 1, [code], read=words(2, time, 1, 50, 2)) for time in (8, 9)]
    yield "group", perf_file(group, start + counts + [record(71, words(8)), words(0)])


if __name__ == "__main__":
    for seed_name, seed in seeds():
        Path(sys.argv[1], seed_name).write_bytes(seed)
