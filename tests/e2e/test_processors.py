"""Logs, perf.data and imports of each processor, on whichever this runs on. The stacks are those of
tests/programs/processors/app.c."""

import collections
import re
import shutil
import struct

import log_format as page
import perf_files as made
from log_format import make_log, record
from processor_fixtures import PROCESSORS, WithFixtures

SPINS = ["_start;run;framed;inlined;leaf", "_start;run;first_jump;second_jump;part_spin",
         "_start;run;raise_signal;call_kernel;handler;leaf"]
SLEEPS = ["_start;run;nap;call_kernel", "_start;run;nap_by_jump;call_kernel"]
ARM_LOADER = "/usr/lib/aarch64-linux-gnu/ld-linux-aarch64.so.1"
X86_LOADER = "/usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2"


def ending_in(stacks, *leaves):
    return {stack for stack in stacks if stack.rpartition(";")[2] in leaves}


class Recordings(WithFixtures):
    def test_logs(self):
        for processor in PROCESSORS:
            with self.subTest(processor):
                folder = self.unpack(processor)
                self.assertEqual(page.Log(folder / "run.reel").processor, processor)
                self.assertIn(f"Processor: {processor}\n", self.stackreel("info", folder / "run.reel").stdout)
                self.analyze(folder / "run.reel", "--debug-dir", folder)
                self.assertEqual(self.rows("select processor from recordings"), [(processor,)])
                self.assertEqual(ending_in(self.stacks(), "leaf", "part_spin"), set(SPINS))
                blocked = self.stacks("--kind", "wall", "--state", "blocked")
                for stack in SLEEPS:
                    self.assertWithin(blocked[stack], 100e6, 0.3)
                self.assertWithin(self.value("select sum(value) from events where reason = 'nanosleep'"), 200e6, 0.3)

    def perf_leaves(self, folder, name):
        """perf's own sums of the periods, by the function that was sampled."""
        listing = self.execute("perf", "script", "-i", folder / name, "-G", "-F", "period,ip,dso",
                               "--show-mmap-events", "--force").stdout
        sums = collections.Counter()
        for binary in ("app", "libpart.so"):
            start = int(re.search(rf"\[0x(\w+)\(\w+\) @ (\w+) .*\]: r.xp .*/{binary}\n", listing)[1], 16)
            offset = int(re.search(rf" @ (\w+) .*\]: r.xp .*/{binary}\n", listing)[1], 16)
            samples = re.findall(rf"(\d+) +(\w+) \(.*/{binary}\)", listing)
            chains = self.llvm(folder / binary, [int(pc, 16) - start + offset for _, pc in samples])
            for (period, _), chain in zip(samples, chains, strict=True):
                sums[chain[0][0]] += int(period)
        return sums

    def test_perf_data(self):
        # A chain lacks a frame that a signal has interrupted. On x86-64 it lacks a leaf's caller too.
        chains = {"x86_64": ["_start;run;leaf", "_start;part_spin"],
                  "aarch64": SPINS[:2] + ["_start;run;raise_signal;handler;leaf"]}
        for processor in PROCESSORS:
            folder = self.unpack(processor)
            for name, expected in (("copies.data", SPINS), ("chains.data", chains[processor])):
                with self.subTest(processor, name=name):
                    self.analyze(folder / name, "--debug-dir", folder)
                    self.assertEqual(self.rows("select processor from recordings"), [(processor,)])
                    stacks, sums = self.stacks(), self.perf_leaves(folder, name)
                    self.assertEqual(ending_in(stacks, "leaf", "part_spin"), set(expected))
                    for leaf in ("leaf", "part_spin"):
                        self.assertEqual(sum(stacks[one] for one in ending_in(stacks, leaf)), sums[leaf])

    def test_a_perf_data_that_was_not_finished_does_not_name_its_processor(self):
        for processor in PROCESSORS:
            folder = self.unpack(processor)
            data = bytearray((folder / "copies.data").read_bytes())
            start, size = struct.unpack_from("<QQ", data, 40)
            data[48:56] = bytes(8)
            (folder / "cut.data").write_bytes(data[:start + size])
            self.analyze(folder / "cut.data", "--debug-dir", folder)
            self.assertEqual(self.rows("select processor from recordings"), [(processor,)])
            self.assertEqual(ending_in(self.stacks(), "leaf", "part_spin"), set(SPINS))

    def test_a_cross_compilers_name_does_not_tell_the_processor(self):
        records = [made.mapping(7, 0x400000, 0x1000, "/nowhere/bin/aarch64-linux-gnu-gcc"), made.sample(7, 9, 1, [0x400010])]
        data = bytearray(made.perf_file([made.event(made.CPU_CLOCK, "cpu-clock")], records))
        start, size = struct.unpack_from("<QQ", data, 40)
        data[48:56] = bytes(8)
        (self.dir / "cut.data").write_bytes(data[:start + size])
        self.analyze("cut.data")
        self.assertEqual(self.rows("select processor from recordings"), [("x86_64",)])

    def test_lines_and_inlined_calls_read_as_in_llvm(self):
        for processor in PROCESSORS:
            app = self.unpack(processor) / "app"
            addresses = [address for label, code in self.disassemble(app).items()
                         if label in ("framed", "handler", "run", "second_jump") for address, mnemonic, _ in code
                         if mnemonic in ("bl", "b", "callq", "jmp")]
            self.assertGreaterEqual(len(addresses), 9)
            self.assertEqual(self.ours(app, addresses), self.llvm(app, addresses))


class MadeLogs(WithFixtures):
    def write(self, processor, path="/gone"):
        """One sample at the address 0x1000 of a file that has neither a build id nor a known size."""
        opening = record(page.CHUNK, 0, 0, "host", "command", *([processor] if processor else []))
        (self.dir / "made.reel").write_bytes(make_log(
            opening + record(page.KIND, 1, 1000, "cpu", "nanoseconds") + record(page.PROCESS, 1, 7, 1, 0, 0, "a")
            + record(page.THREAD, 1, 7, "a", 0) + record(page.MODULE, 0, 1 << 20, 0, 1, 0, 0, "", str(path))
            + record(page.STACK, 0, 0, 4 * 1, 4 * 1 + 3, self.address)
            + record(page.EVENT, 2 * 1 + 1, 1, 1, 0, 0, 0) + record(page.END, 10)))

    address = 0x1000

    def test_a_log_that_names_none_is_of_x86_64(self):
        self.write(None)
        self.analyze("made.reel")
        self.assertEqual(self.rows("select processor from recordings"), [("x86_64",)])

    def test_an_unknown_processor_is_refused(self):
        self.write("riscv64")
        for command in (["analyze"], ["info"], ["top"], ["top", "--follow"], ["bundle", "-o", "files"]):
            self.assertRegex(self.stackreel(*command, "made.reel", status=1).stderr,
                             "made.reel was recorded on the processor 'riscv64'.* x86_64 and aarch64")

    def test_a_file_of_another_processor_gives_no_names(self):
        for of_file in PROCESSORS:
            app = self.unpack(of_file) / "app"
            self.address = self.disassemble(app)["leaf"][0][0]
            for of_log in PROCESSORS:
                self.write(of_log, app)
                self.analyze("made.reel")
                name, *state = self.rows("select function, debug_info, problem from stack_frames, modules")[0]
                if of_file == of_log:
                    self.assertEqual(name, "leaf")
                else:
                    self.assertEqual(name, f"app+{self.address:#x}")
                    self.assertEqual(state, ["missing", f"{app} is for {of_file}, and the profile is of {of_log}"])


class Imports(WithFixtures):
    def setUp(self):
        super().setUp()
        self.app = self.unpack("aarch64") / "app"
        self.code = self.disassemble(self.app)

    def after_call(self, caller, callee):
        return next(address + 4 for address, _, operands in self.code[caller] if f"<{callee}>" in operands)

    def gperftools(self, base, stacks, loader=ARM_LOADER, page_size=4096):
        body = b"".join(made.words(1, len(stack), *stack) for stack in stacks)
        maps = [(base, self.app), (base + (1 << 24), loader), (base + (2 << 24), "[vdso]")]
        text = "".join(f"{start:x}-{start + page_size:x} r-xp 00000000 08:01 0 {path}\n" for start, path in maps)
        (self.dir / "cpu.prof").write_bytes(made.words(0, 3, 0, 1000, 0) + body + made.words(0, 1, 0) + text.encode())

    def leaf_stack(self, base, signature=0):
        callers = [self.after_call("framed", "leaf"), self.after_call("run", "framed"), self.after_call("_start", "run")]
        return [base + self.code["leaf"][1][0]] + [base + address | signature for address in callers]

    def test_signed_return_addresses(self):
        for base, signature in ((0xAAAAB0000000, 0x5B << 48), (0x5570000000, 0x3579 << 39)):
            with self.subTest(base=hex(base)):
                self.gperftools(base, [self.leaf_stack(base, signature)])
                self.analyze("cpu.prof")
                self.assertEqual(list(self.stacks()), SPINS[:1])
                self.assertEqual(self.rows("select processor from recordings"), [("aarch64",)])
                chain = self.leaf_stack(base, signature)
                records = [made.mapping(7, base, 0x10000, self.app), made.sample(7, 9, 1, chain)]
                (self.dir / "perf.data").write_bytes(
                    made.perf_file([made.event(made.CPU_CLOCK, "cpu-clock")], records, processor="aarch64"))
                self.analyze("perf.data")
                self.assertEqual(list(self.stacks()), SPINS[:1])

    def test_the_trampoline_in_a_vdso_that_is_not_at_hand(self):
        base = 0xAAAAB0000000
        handler = [base + self.code["leaf"][1][0], base + self.after_call("handler", "leaf")]
        self.gperftools(base, [handler + [base + (2 << 24) + 0x7DC] + self.leaf_stack(base)])
        self.analyze("cpu.prof")
        self.assertEqual(list(self.stacks()), [SPINS[0] + ";handler;leaf"])

    def test_the_memory_map_tells_the_processor(self):
        base = 0x555555550000
        self.gperftools(base, [self.leaf_stack(base)], X86_LOADER)
        self.analyze("cpu.prof")
        self.assertEqual(self.rows("select processor from recordings"), [("x86_64",)])
        self.assertRegex(list(self.stacks())[0], r"^(app\+0x\w+;?){4}$")
        self.assertIn("it is for another processor than x86_64",
                      self.analyze("cpu.prof", "--binary", self.app, status=1).stderr)

    def test_a_debug_file_alone_fits_pages_of_any_size(self):
        base = 0xAAAAB0000000
        (self.dir / "debug").mkdir()
        self.execute("llvm-objcopy", "--only-keep-debug", self.app, "debug/app")
        shutil.rmtree(self.app.parent)
        for page_size in (4 << 10, 16 << 10, 64 << 10):
            with self.subTest(page_size=page_size):
                self.gperftools(base, [self.leaf_stack(base)], page_size=page_size)
                self.analyze("cpu.prof", "--debug-dir", "debug")
                self.assertEqual(self.rows("select function from stack_frames order by position limit 3"),
                                 [("leaf",), ("inlined",), ("framed",)])

    def test_numbers_are_read_alike_whatever_a_long_double_is(self):
        (self.dir / "a.folded").write_text("a 4000000000000000001\nb 0.5\nc 2.4999999999\n")
        self.analyze("a.folded")
        self.assertEqual(self.stacks(), {"a": 4000000000000000001, "b": 1, "c": 2})
