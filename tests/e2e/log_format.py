"""A second implementation of docs/log-format.md, from that page alone: it checks the page against
real logs, and makes logs that the recorder never would."""

import ctypes
import struct
import sys
import zlib
from collections import namedtuple
from pathlib import Path

FILE_MAGIC = bytes.fromhex("89 52 45 45 4C 0D 0A 1A")
BLOCK_MAGIC = bytes.fromhex("B7 52 4C 42")
(EVENT, ALLOC, FREE, STACK, CARRY, CLOCK, THREAD, CHUNK, KIND, PROCESS, MODULE, NEXT_ID, WAIT, MARK,
 LOSS, END, USAGE, CPU_USED, STRETCH, CODE, TITLE) = range(1, 22)
LZ4 = ctypes.CDLL("liblz4.so.1")

Block = namedtuple("Block", "sequence index kept data raw_size")
Kind = namedtuple("Kind", "sampling period name unit state reason", defaults=(0, ""))
Process = namedtuple("Process", "serial pid parent start end command")
Thread = namedtuple("Thread", "process tid name labels")
Module = namedtuple("Module", "start size address flags file_size modified build_id path symbol"
                    " first_line line_table", defaults=(0, b""))
Usage = namedtuple("Usage", "process time cpu resident anonymous threads")
Code = namedtuple("Code", "process start size is_in_module time name lines")
Frame = namedtuple("Frame", "module pc exact")
Stack = namedtuple("Stack", "frames ending")  # root first
Event = namedtuple("Event", "kind thread skip stack time value stretch", defaults=(0,))
Stretch = namedtuple("Stretch", "thread is_open start duration serial parent id name")


class Fields:
    def __init__(self, data):
        self.data, self.at = data, 0

    def take(self, size):
        self.at += size
        assert self.at <= len(self.data)
        return self.data[self.at - size : self.at]

    def number(self):
        value = shift = 0
        while True:
            byte = self.take(1)[0]
            value |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                return value

    def numbers(self, count):
        return [self.number() for _ in range(count)]

    def signed(self):
        value = self.number()
        return -(value + 1) // 2 if value % 2 else value // 2

    def text(self):
        return self.take(self.number()).decode()

    def has_more(self):
        return self.at < len(self.data)


def find_blocks(data, log_id):
    at = 160
    while 0 <= at <= len(data) - 36:
        magic, checksum, owner, low, high, index, kept, size, raw_size = struct.unpack_from(
            "<4sIQIHHIII", data, at)
        end = at + 36 + size
        if (magic, owner) == (BLOCK_MAGIC, log_id) and checksum == zlib.crc32(data[at + 8 : end]):
            yield Block(high << 32 | low, index, kept, data[at + 36 : end], raw_size)
            at = end
        else:
            at = data.find(BLOCK_MAGIC, at + 1)


def decompress(block, earlier):
    raw, dictionary = ctypes.create_string_buffer(block.raw_size), earlier[-65536:]
    size = LZ4.LZ4_decompress_safe_usingDict(block.data, raw, len(block.data), block.raw_size,
                                             dictionary, len(dictionary))
    assert size == block.raw_size
    return raw.raw


def records_of(chunk):
    stream = Fields(chunk)
    while stream.at < len(chunk):
        head = stream.take(1)[0]
        record_type = head >> 5 or stream.number()
        yield record_type, Fields(stream.take(stream.number() if head & 31 == 31 else head & 31))


class Log:
    """Reads an undamaged log, and insists that the page accounts for every byte of every record."""

    def __init__(self, path):
        data = Path(path).read_bytes()
        magic, version, checksum, log_id, self.capacity = struct.unpack_from("<8sIIQQ", data)
        assert (magic, checksum) == (FILE_MAGIC, zlib.crc32(data[16:160])) and version in (1, 2)
        blocks = sorted(find_blocks(data, log_id))
        oldest = blocks[-1].sequence - blocks[-1].kept
        self.chunks = []
        for expected, block in enumerate((b for b in blocks if b.sequence >= oldest), oldest):
            assert block.sequence == expected
            if block.index == 0:
                self.chunks.append(b"")
            self.chunks[-1] += decompress(block, self.chunks[-1])

        self.events, self.allocations, self.frees, self.carried, self.waits = [], {}, {}, set(), {}
        self.marks, self.losses, self.processes, self.types = set(), {}, {}, set()
        self.openings, self.duration, self.finished = [], 0, False
        self.usages, self.cpu_used, self.loss_times = [], 0, {}
        self.stretches, self.stalls, self.codes = [], [], {}
        self.titles = []
        for chunk in self.chunks:
            self.read_chunk(chunk)
        self.complete_from = self.openings[0][0] if oldest else 0
        self.start, self.host, self.command, self.processor = self.openings[0][1:]
        for event, is_open in self.waits.values():
            end = self.processes[event.thread.process.serial].end
            until = self.duration if end < 0 else end
            value = max(event.value, until - event.time) if is_open else event.value
            self.events.append(event._replace(value=value))

    def read_chunk(self, chunk):
        self.defined = {sort: [None] for sort in (KIND, PROCESS, THREAD, MODULE, STACK, Frame)}
        self.time, self.next_id, self.carried_id, self.current = 0, 1, 0, None
        self.serial, self.span_id, self.span_name = 0, 0, ""
        for record_type, fields in records_of(chunk):
            self.types.add(record_type)
            if record_type in self.defined:
                self.defined[record_type].append(self.read_definition(record_type, fields))
            else:
                self.read_record(record_type, fields)
            assert fields.at == len(fields.data), record_type

    def read_definition(self, record_type, fields):
        if record_type == KIND:
            kind = Kind(*fields.numbers(2), fields.text(), fields.text())
            if kind.sampling == 4:
                return kind._replace(state=fields.number(), reason=fields.text())
            return kind
        if record_type == PROCESS:
            process = Process(*fields.numbers(4), fields.number() - 1, fields.text())
            if process.end >= 0 or process.serial not in self.processes:
                self.processes[process.serial] = process
            return process
        if record_type == THREAD:
            return Thread(self.defined[PROCESS][fields.number()], fields.number(), fields.text(),
                          [(fields.text(), fields.text()) for _ in range(fields.number())])
        if record_type == MODULE:
            module = Module(*fields.numbers(6), fields.take(fields.number()).hex(), fields.text(),
                            fields.text() if fields.has_more() else "")
            if module.flags & 32:
                return module._replace(first_line=fields.number(), line_table=fields.take(fields.number()))
            return module
        base, shared, head = fields.numbers(3)
        frames = self.defined[STACK][base].frames[:shared] if base else ()
        return Stack(frames + tuple(self.read_frame(fields) for _ in range(head // 4)), head % 4)

    def read_frame(self, fields):
        head, frames = fields.number(), self.defined[Frame]
        if head % 2 == 0:
            return frames[head // 2]
        module = self.defined[MODULE][head // 4]
        pc = (fields.number() + (module.start if module else 0)) % 2**64
        frames.append(Frame(module, pc, head // 2 % 2))
        return frames[-1]

    def read_event(self, fields):
        stack, switch = divmod(fields.number(), 2)
        if switch:
            kind, thread, skip = fields.numbers(3)
            self.current = self.defined[KIND][kind], self.defined[THREAD][thread], skip
        kind = self.current[0]
        self.time += fields.signed()
        value = fields.signed() + (kind.period if kind.sampling == 1 else 0)
        return Event(*self.current, self.defined[STACK][stack or -1], self.time, value)

    def with_stretch(self, event, fields):
        if not fields.has_more():
            return event
        self.serial += fields.signed()
        return event._replace(stretch=self.serial)

    def read_stretch(self, fields):
        head = fields.number()
        self.time += fields.signed()
        common = self.defined[THREAD][head // 4], head % 2, self.time, fields.number()
        if head // 2 % 2:
            self.stalls.append(common)
            return
        self.serial += fields.signed()
        distance = fields.number()
        self.span_id = (self.span_id + fields.signed()) % 2**64
        if fields.has_more():
            self.span_name = fields.text()
        self.stretches.append(Stretch(*common, self.serial, distance and self.serial - distance,
                                      self.span_id, self.span_name))

    def read_code(self, fields):
        process, serial, start, head, time = fields.numbers(5)
        self.codes[serial] = Code(self.defined[PROCESS][process].serial, start, head // 2, head % 2,
                                  time, fields.text(), fields.take(fields.number()))

    def source_of(self, event, frame):
        """The name, file and line that CODE records give to a frame, or None."""
        address = frame.pc - 1 + frame.exact
        codes = [(code.time, serial, code) for serial, code in self.codes.items()
                 if code.process == event.thread.process.serial
                 and 0 <= address - code.start < code.size]
        if not codes:
            return None
        limit = max(event.time, min(codes)[0])
        code = max(each for each in codes if each[0] <= limit)[2]
        if frame.module and not code.is_in_module:
            return None
        runs, end, file = Fields(code.lines), code.start, ""
        while runs.has_more():
            size, head = runs.numbers(2)
            end, file = end + size, runs.text() if head % 2 else file
            if address < end:
                return code.name, file, head // 2
        return code.name, "", 0

    def read_record(self, record_type, fields):
        if record_type == EVENT:
            self.events.append(self.with_stretch(self.read_event(fields), fields))
        elif record_type == ALLOC:
            self.allocations[self.next_id] = self.with_stretch(self.read_event(fields), fields)
            self.next_id += 1
        elif record_type == NEXT_ID:
            self.next_id = fields.number()
        elif record_type == FREE:
            freed = self.next_id - 1 - fields.number()
            self.time += fields.signed()
            self.frees[freed] = self.time
        elif record_type == CARRY:
            event = self.read_event(fields)
            self.carried_id += fields.signed()
            if self.carried_id not in self.allocations:
                self.allocations[self.carried_id] = event
                self.carried.add(self.carried_id)
            if lifetime := fields.number():
                self.frees[self.carried_id] = event.time + lifetime - 1
        elif record_type == WAIT:
            event, wait_id, is_open = self.read_event(fields), *fields.numbers(2)
            event = self.with_stretch(event, fields)
            if wait_id:
                self.waits[wait_id] = event, is_open
            else:
                self.events.append(event)
        elif record_type == CHUNK:
            self.openings.append((fields.number(), fields.signed(), fields.text(), fields.text(),
                                  fields.text() if fields.at < len(fields.data) else "x86_64"))
        elif record_type in (CLOCK, END):
            self.duration, self.finished = fields.number(), record_type == END
        elif record_type == MARK:
            self.marks.add((fields.number(), fields.text()))
        elif record_type == LOSS:
            total, reason = fields.number(), fields.text()
            self.losses[reason] = max(total, self.losses.get(reason, 0))
            if fields.has_more():
                self.loss_times[reason] = fields.numbers(2)
        elif record_type == USAGE:
            self.usages.append(Usage(self.defined[PROCESS][fields.number()], *fields.numbers(5)))
        elif record_type == TITLE:
            self.titles.append((self.defined[PROCESS][fields.number()], fields.number(), fields.text()))
        elif record_type == CPU_USED:
            self.cpu_used = fields.number()
        elif record_type == STRETCH:
            self.read_stretch(fields)
        elif record_type == CODE:
            self.read_code(fields)


def encode(*fields):
    """An int is a number, a str a name or path, and bytes stand as they are."""
    data = bytearray()
    for field in fields:
        if isinstance(field, int):
            while field >= 128:
                data.append(field & 127 | 128)
                field >>= 7
            data.append(field)
        else:
            data += encode(len(field.encode()), field.encode()) if isinstance(field, str) else field
    return bytes(data)


def record(record_type, *fields):
    data = encode(*fields)
    short_type, short_size = record_type if record_type < 8 else 0, min(len(data), 31)
    return (bytes([short_type << 5 | short_size]) + (b"" if short_type else encode(record_type))
            + (encode(len(data)) if short_size == 31 else b"") + data)


def sealed(start, rest):
    return start + struct.pack("<I", zlib.crc32(rest)) + rest


def make_log(*chunks):
    """A log of the given chunks, each a string of records."""
    parts = [sealed(FILE_MAGIC + struct.pack("<I", 2), struct.pack("<QQ128x", 7, 1 << 30))]
    room = ctypes.create_string_buffer(266240)
    for chunk in chunks:
        for index, at in enumerate(range(0, len(chunk), 262144)):
            raw, sequence = chunk[at : at + 262144], len(parts) - 1
            size = LZ4.LZ4_compress_default(raw, room, len(raw), len(room))
            header = struct.pack("<QIHHIII", 7, sequence, 0, index, sequence, size, len(raw))
            parts.append(sealed(BLOCK_MAGIC, header + room.raw[:size]))
    return b"".join(parts)


if __name__ == "__main__":  # LOG FOLDER: writes each chunk's records to a file, for the fuzzer
    for number, records in enumerate(Log(sys.argv[1]).chunks):
        Path(sys.argv[2], f"{Path(sys.argv[1]).stem}-{number}").write_bytes(records)
