"""record --kernel: the kernel's frames below a system call, and no address of theirs in any output."""

import gzip
import json
import re
import stat
import struct

from harness import MACHINE, PROGRAMS
from log_format import Log, encode
from pprof_files import Builder
from report_payload import unpack
from truth import AS_ROOT, AS_USER, Truth, build, call_named

# What fills a buffer from /dev/zero. On AArch64 that is a leaf, whose caller the kernel's chain lacks.
CLEARS = "__arch_clear_user" if MACHINE == "aarch64" else "read_zero"


def kernel_modules(page):
    """The modules of the frames that a report shows as the kernel's."""
    payload = json.loads(unpack(page))
    frames = payload["frames"]
    return {payload["paths"][module] for module, flags in zip(frames[2::5], frames[3::5]) if flags & 4}


class Kernel(Truth):
    def folded(self, kind, condition="1"):
        """For each stack, the program's functions and the kernel's, each from the root down."""
        stacks = {}
        for stack_id, origin, function in self.rows(
                f"""select stack_id, origin, function from stack_frames where stack_id in
                    (select stack_id from events where kind = ? and {condition})
                    order by stack_id, position desc""", kind):
            program, kernel = stacks.setdefault(stack_id, ([], []))
            self.assertFalse(origin == "native" and kernel, "the kernel's frames are the last")
            (kernel if origin == "kernel" else program).append(function)
        return [(tuple(program), tuple(kernel)) for program, kernel in stacks.values()]

    def kernel_functions(self):
        lines = self.execute(*AS_ROOT, "cat", "/proc/kallsyms").stdout.splitlines()
        return {words[2].split(".")[0]: int(words[0], 16) for words in map(str.split, lines)}

    def test_cpu_time_in_a_system_call(self):
        program = build("kernel/zeros.c")
        self.measure_as(AS_ROOT, program, record=("-e", "cpu"))
        without = {own for own, _ in self.folded("cpu") if own[-1:] == ("read",)}
        self.assertEqual({kernel for _, kernel in self.folded("cpu")}, {()})

        self.measure_as(AS_ROOT, program, record=("-e", "cpu", "--kernel"))
        stacks = self.folded("cpu")
        self.assertEqual({own for own, kernel in stacks if CLEARS in kernel}, without)
        self.assertGreater(self.total("cpu", CLEARS), 0.7 * self.total("cpu"))
        names = {name for _, kernel in stacks for name in kernel} - {"[unnamed kernel code]"}
        self.assertLessEqual(names, set(self.kernel_functions()))
        self.assertEqual(self.value("select count(*) from function_totals "
                                    "where kind = 'cpu' and function = 'vfs_read'"), 2)
        self.assertIn("vfs_read ([kernel])", self.stackreel("top", "run.db", "-n", 999).stdout)
        self.assertEqual(self.rows("select debug_info from modules where module = '[kernel]'"),
                         [("kallsyms",)])
        self.assertNotIn("[kernel]", self.analyze().stderr)

    def test_only_the_log_has_addresses(self):
        self.measure_as(AS_ROOT, build("kernel/zeros.c"), record=("--kernel",))
        self.assertEqual(stat.S_IMODE((self.dir / "run.reel").stat().st_mode), 0o600)
        self.stackreel("export", "run.db", "-k", "cpu", "-o", "cpu.pb.gz")
        self.stackreel("export", "run.db", "-k", "cpu", "-o", "cpu.folded")
        self.stackreel("report", "run.db", "-o", "report.html")
        bundled = self.stackreel("bundle", "run.reel", "-o", "bundle")
        self.assertNotIn("[kernel]", bundled.stderr)
        outputs = {name: (self.dir / name).read_bytes() for name in ("run.db", "cpu.folded")}
        page = (self.dir / "report.html").read_text()
        outputs["report"] = page.encode() + unpack(page)
        outputs["pprof"] = gzip.decompress((self.dir / "cpu.pb.gz").read_bytes())
        outputs["explain"] = self.stackreel("analyze", "run.reel", "-o", "other.db",
                                            "--explain").stdout.encode()
        for name, data in outputs.items():
            self.assertIn(CLEARS.encode(), data, name)
        files = [path for path in (self.dir / "bundle").rglob("*") if path.is_file()]
        self.assertTrue(files)
        outputs["bundle"] = b"".join(bytes(path) + path.read_bytes() for path in files)

        address = self.kernel_functions()[CLEARS]
        signed = address - 2**64
        # All but the lowest 16 bits or so, in every way in which an output could hold a number
        forms = (b"%x" % (address >> 16), b"%d" % (address // 10**5), encode(address)[3:],
                 struct.pack("<Q", address)[2:], struct.pack(">Q", address)[:6])
        logged = b"".join(Log(self.dir / "run.reel").chunks)
        self.assertTrue(any(form in logged for form in forms))
        for name, data in outputs.items():
            self.assertEqual([form for form in forms if form in data], [], name)
        # As a signed number an address is too short to search for, so compare the values.
        numbers = [int(text) for name in ("report", "cpu.folded", "explain")
                   for text in re.findall(rb"-\d{9,19}", outputs[name])]
        for (table,) in self.rows("select name from sqlite_master where type = 'table'"):
            numbers += [cell for row in self.rows(f'select * from "{table}"') for cell in row
                        if isinstance(cell, int)]
        self.assertEqual([number for number in numbers if abs(number - signed) < 1 << 16], [])
        self.assertIn("[kernel]", kernel_modules(page))

    def test_the_report_takes_no_other_module_for_the_kernels(self):
        profile = Builder("cpu/nanoseconds")
        jit = profile.mapping(0x1000, 0x2000, 0, "[anon:jit]")
        profile.sample([profile.location("compiled", address=0x1100, mapping=jit)], [1000])
        (self.dir / "jit.pb").write_bytes(profile.encode())
        page = self.stackreel("report", "jit.pb", "-o", "-").stdout
        self.assertIn(b"[anon:jit]", unpack(page))
        self.assertEqual(kernel_modules(page), set())

    def test_max_depth_counts_the_programs_frames(self):
        # From glibc 2.41, read() has frames of its own that would use up the depth.
        self.measure_as(AS_ROOT, build("kernel/zeros.c", "-DRAW_CALL"),
                        record=("-e", "cpu", "--kernel", "--max-depth", 2))
        self.assertEqual({own for own, kernel in self.folded("cpu") if CLEARS in kernel},
                         {("vfs_read", "syscall")})

    def test_go_follows_the_rest_of_the_call_chain(self):
        self.execute("go", "build", "-o", "deep", PROGRAMS / "kernel/deep.go")
        self.measure_as(AS_ROOT, "./deep", record=("-e", "cpu", "--kernel"))
        stacks = [own for own, kernel in self.folded("cpu") if CLEARS in kernel]
        self.assertEqual({(own.count("main.descend"), "main.main" in own) for own in stacks},
                         {(60, True)})

    def sleepers(self, user, *record):
        self.measure_as(user, build("idle/server.c"), record=("-e", "wall", *record))
        stacks = self.folded("wall", "state = 'blocked' and reason in ('recvfrom', 'epoll_wait', 'epoll_pwait')")
        return {own[-1]: (own, kernel) for own, kernel in stacks if len(own) > 1}

    def test_a_sleeping_thread(self):
        without = self.sleepers(AS_ROOT)
        stacks = self.sleepers(AS_ROOT, "--kernel")
        self.assertIn("__sys_recvfrom", stacks["recv"][1])
        self.assertIn("do_epoll_wait", stacks[call_named("epoll_wait")][1])
        self.assertEqual({own for own, _ in stacks.values()}, {own for own, _ in without.values()})

    def test_an_ordinary_user_gets_the_function_that_sleeps(self):
        _, kernel = self.sleepers(AS_USER, "--kernel")["recv"]
        self.assertEqual(len(kernel), 1)
        self.assertRegex(kernel[0], "^unix_stream_")
        self.assertGreater(self.losses()["kernel_callers_hidden"], 0)
