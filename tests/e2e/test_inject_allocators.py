"""Allocators that are linked into a running process are patched while its threads use them.

STACKREEL_INJECT_PROCESSES is how many fresh processes with each allocator are attached to under stress."""

import os
import re
import select
import shutil
import unittest
from pathlib import Path

from harness import MACHINE, PROGRAMS, STACKREEL
from injecting import EXACT, Serving, children_of, maps_of
from test_allocators import installed
from test_heap import LINKED_IN
from test_linked_allocators import jemalloc_with_prefix
from truth import AS_ROOT, Facts, build, denying

PROCESSES = int(os.environ.get("STACKREEL_INJECT_PROCESSES", 1))
CALLS = ("malloc", "calloc", "realloc", "free", "posix_memalign")
ONLY_EARLIER_BLOCKS = {"heap_before_attach": 1}
# The least of an instruction that tells what it is.
JUMP, BREAKPOINT = {"x86_64": (rb"\xe9", b"\xcc"), "aarch64": (rb"(?s)...[\x14-\x17]", b"\0\0\x20\xd4")}[MACHINE]
UNIT = len(BREAKPOINT)
NO_RED_ZONE = ["-mno-red-zone"] if MACHINE == "x86_64" else []


def mappings_of(pid, path):
    """The start, end, rights and offset of each."""
    return [(int(start, 16), int(end, 16), rights, int(offset, 16)) for start, end, rights, offset
            in re.findall(rf"(?m)^(\w+)-(\w+) (\S+) (\w+) .* {re.escape(os.path.realpath(path))}$", maps_of(pid))]


def changed_code(pid, path):
    """The units that differ from the file's, by their offsets."""
    file, changed = Path(path).read_bytes(), {}
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for start, end, rights, offset in mappings_of(pid, path):
            code = os.pread(memory.fileno(), end - start, start) if "x" in rights else b""
            changed |= {at + offset: code[at:at + UNIT] for page in range(0, len(code), 4096)
                        if code[page:page + 4096] != file[offset + page:offset + page + 4096]
                        for at in range(page, page + 4096, UNIT) if code[at:at + UNIT] != file[offset + at:offset + at + UNIT]}
    return changed


def cpu_ticks(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[11])


class Running(Serving):
    def allocators(self, *names):
        """Debian has no archive of mimalloc. Under another name, it is patched as a program's library is."""
        library = shutil.copy(installed("libmimalloc.so"), self.dir / "libserver.so")
        runtime = ("-lstdc++", "-lm")
        known = {
            "jemalloc": ((*LINKED_IN["jemalloc"], *runtime), ()),
            "jemalloc, not PIE": (("-no-pie", "-fno-pie", *LINKED_IN["jemalloc"], *runtime), ()),
            "_rjem_": ((*(f"-D{call}=_rjem_{call}" for call in CALLS), jemalloc_with_prefix("_rjem_"), *runtime), ()),
            "tcmalloc": ((*LINKED_IN["tcmalloc"], *runtime), ()),
            "tcmalloc, not PIE": (("-no-pie", "-fno-pie", *LINKED_IN["tcmalloc"], *runtime), ()),
            "mimalloc": ((*(f"-D{call}=mi_{call}" for call in CALLS), "-lmimalloc"), ("env", f"LD_PRELOAD={library}"))}
        return {name: known[name] for name in names or known}

    def run_server(self, *command):
        self.server = self.start(*command)
        self.assertEqual(self.server.stdout.readline(), "ok\n")
        return self.server.pid

    def assertPatched(self, said):
        self.assertNotIn("calls of the", said)
        self.assertEqual(self.losses(), ONLY_EARLIER_BLOCKS)

    def find_leak(self, pid, meanwhile=lambda: None):
        recorder = self.attach(pid, *EXACT, events="heap")
        meanwhile()
        self.ask("leak 20")
        said = self.leave(recorder)
        self.assertEqual(self.total("inuse", "remember_session"), 20_000)
        self.assertLessEqual(self.total("inuse", "handle_request"), 20_000 + 3 * 3037)
        return said

    def test_a_leak_is_found_and_again_at_the_next_attach(self):
        for name, (flags, prefix) in self.allocators("jemalloc, not PIE", "tcmalloc", "mimalloc").items():
            with self.subTest(name):
                pid = self.run_server(*prefix, build("inject/server.c", *flags))
                for _ in range(2):
                    self.assertPatched(self.find_leak(pid))
                    self.ask("leak 5")
                self.server.kill()

    def test_a_stripped_program_that_has_been_replaced(self):
        program = build("inject/server.c", *self.allocators()["_rjem_"][0])
        self.execute("objcopy", "--only-keep-debug", program, "server.debug")
        self.execute("objcopy", "--strip-all", "--add-gnu-debuglink=server.debug", program, "server")
        pid = self.run_server("./server")
        old = shutil.copy2(self.dir / "server", self.dir / "old")
        os.rename(shutil.copy("/bin/true", self.dir), self.dir / "server")
        self.assertPatched(self.find_leak(pid, lambda: os.rename(old, self.dir / "server")))  # for the analyzer

    def test_a_file_that_was_installed_again_is_not_mapped_in(self):
        """Writing to that one would pull the code from under the server."""
        for name, file in (("jemalloc", "server"), ("mimalloc", "libserver.so")):
            with self.subTest(name):
                flags, prefix = self.allocators()[name]
                shutil.copy(build("inject/server.c", *flags), self.dir / "server")
                pid = self.run_server(*prefix, "./server")
                os.rename(shutil.copy2(self.dir / file, self.dir / "new"), self.dir / file)
                said = self.leave(self.attach(pid, events="heap"), analyze=False)
                os.truncate(self.dir / file, 0)
                self.ask("leak 1")
                self.assertEqual(re.findall("calls of the .*: (.*)", said),
                                 ["its file has been replaced, or its code remapped"] if prefix else [])
                self.server.kill()

    def test_code_that_the_program_has_remapped_or_made_writable(self):
        flags = self.allocators()["jemalloc"][0]
        pid = self.run_server(program := build("inject/server.c", *flags))
        self.ask("remap code")
        self.assertNotIn("calls of the", self.leave(self.attach(pid, events="heap"), analyze=False))
        self.ask("leak 1")
        self.server.kill()
        pid = self.run_server(program)
        self.ask("unprotect code")
        self.leave(self.attach(pid, events="heap"), analyze=False)
        self.assertNotIn("r-xp", [rights for _, _, rights, _ in mappings_of(pid, program)])

    def probe_entry_points(self, pid, program):
        """As a uprobe ends, the kernel puts the file's byte back, which would ruin a jump there."""
        offsets = [int(address, 16) for address, function in re.findall(  # the same, in a PIE of GNU ld's
            r"(?m)^(\w+) [TW] (\w+)$", self.execute("nm", program).stdout) if function in CALLS]
        changed = set(changed_code(pid, program))
        self.execute(*AS_ROOT, build("inject/uprobe.c"), pid, program, *offsets)
        self.ask("leak 1")
        self.assertTrue(changed)
        self.assertEqual(set(offsets) & changed, set())

    def test_uprobes_that_are_set_after_the_attach(self):
        for name, (flags, _) in self.allocators("jemalloc", "tcmalloc").items():
            with self.subTest(name):
                pid = self.run_server(program := build("inject/server.c", *flags))
                self.assertNotIn("uprobe", self.leave(self.attach(pid, events="heap"), analyze=False))
                self.probe_entry_points(pid, program)
                self.server.kill()

    def test_uprobes_that_are_set_in_a_launched_program(self):
        for name, (flags, _) in self.allocators("jemalloc", "tcmalloc").items():
            with self.subTest(name):
                program = build("inject/server.c", *flags)
                recorder = self.run_server(STACKREEL, "record", "-o", "run.reel", "-e", "heap", *EXACT, "--", program)
                [pid] = [child for child in children_of(recorder) if mappings_of(child, program)]
                self.probe_entry_points(pid, program)
                self.ask("leak 19")
                said = self.server.communicate(timeout=60)[1]
                self.assertEqual(self.server.returncode, 0, said)
                self.assertNotIn("uprobe", said)
                self.stackreel("analyze", "run.reel", "-o", "run.db")
                self.assertEqual(self.total("inuse", "remember_session"), 20_000)
                self.assertEqual(self.losses(), {})

    def test_each_jump_at_an_entry_is_warned_of_while_the_program_runs(self):
        program = build("heap/odd_calls.cpp", "-DCROWDED")
        offsets = {name: int(address, 16) for address, name in re.findall(r"(?m)^(\w+) T (mi_\w+)$", self.execute("nm", program).stdout)}
        for way in ("launch", "attach", "attach again"):
            with self.subTest(way):
                if way == "launch":
                    recorder = self.start(STACKREEL, "record", "-o", "run.reel", "-e", "heap", "--", program, "on_demand", 10)
                    self.assertEqual(recorder.stdout.readline(), "ok\n")
                    [pid] = [child for child in children_of(recorder.pid) if mappings_of(child, program)]
                else:
                    pid = self.run_server(program, "on_demand", 10) if way == "attach" else pid
                    recorder = self.attach(pid, events="heap")
                changed = changed_code(pid, program)
                at_entry = {name for name, offset in offsets.items() if offset in changed}
                self.assertIn("mi_free_size", at_entry)
                self.assertNotIn("mi_cfree", at_entry)
                self.assertTrue(select.select([recorder.stderr], [], [], 30)[0], "no warning came before the end")
                said = recorder.communicate("go\n", timeout=60)[1] if way == "launch" else self.leave(recorder, analyze=False)
                self.assertNotIn("calls of the", said)
                self.assertCountEqual(re.findall(rf"(\w+) in {program} is patched at its first byte.*uprobe", said), at_entry)

    def test_breakpoints_on_some_of_the_jumps_at_the_next_attach(self):
        program = build("heap/odd_calls.cpp")
        process = self.start(program, "on_demand", 10)
        self.assertEqual(process.stdout.readline(), "ok\n")
        self.leave(self.attach(process.pid, events="heap"), analyze=False)
        changed = changed_code(process.pid, program)
        jumps = [at for at, unit in changed.items() if re.match(JUMP, unit)]
        self.assertGreater(len(jumps), 2)
        start = mappings_of(process.pid, program)[0][0]
        with open(f"/proc/{process.pid}/mem", "wb", 0) as memory:
            for half in (jumps[:len(jumps) // 2], jumps[len(jumps) // 2:]):
                for at in half:
                    os.pwrite(memory.fileno(), BREAKPOINT, start + at)
                self.assertNotIn("calls of the", self.leave(self.attach(process.pid, events="heap"), analyze=False))
                for at in half:
                    os.pwrite(memory.fileno(), changed[at], start + at)
        process.communicate("go\n", timeout=60)
        self.assertEqual(process.returncode, 0)

    def test_threads_that_are_held_at_each_of_the_first_instructions(self):
        for name, (flags, prefix) in self.allocators().items():
            with self.subTest(name):
                program = build("inject/held.c", "-fno-builtin", *NO_RED_ZONE, "-Wl,-z,now", *flags)
                recorder = self.attach(self.run_server(*prefix, program), *EXACT, events="heap")
                self.ask("go")
                self.assertPatched(self.leave(recorder))
                self.assertEqual(self.value("select count(*) from allocations where size = 300 and free_ns is null"), 0)
                self.server.kill()

    def test_threads_that_hammer_it(self):
        for name, (flags, prefix) in self.allocators("jemalloc", "tcmalloc, not PIE", "mimalloc").items():
            program = build("inject/hammer.c", "-fno-builtin", *flags)
            for number in range(PROCESSES):
                with self.subTest(name, number=number):
                    recorder = self.attach(self.run_server(*prefix, program), "--heap-interval", "128K", "--lossless",
                                           events="heap")
                    self.ask("leak")
                    self.assertPatched(self.leave(recorder))
                    self.assertEqual(self.total("inuse", "leak"), 3 * (4 << 20))
                    # Each thread keeps 16 blocks, and has one in hand.
                    self.assertLessEqual(
                        self.value("select count(*) from allocations where size < 1000 and free_ns is null"), 3 * 17)
                    self.ask("leak")
                    self.server.communicate(timeout=60)
                    self.assertEqual(self.server.returncode, 0)

    def test_a_lone_thread_that_never_sleeps_is_stopped_as_it_calls_malloc(self):
        allocators = self.allocators()
        for flags, _ in (allocators["tcmalloc"], allocators["_rjem_"]):
            pid = self.run_server(build("inject/hammer.c", "-fno-builtin", "-DALONE", *flags))
            said = self.stackreel("record", "-o", "run.reel", "-e", "heap", "--heap-interval", "64K", "--lossless",
                                  "--pid", pid, "--duration", "100ms").stderr
            # The breakpoint must not have spoiled the thread for another.
            self.stackreel("record", "-o", "again.reel", "-e", "heap", "--pid", pid, "--duration", "1ms")
            self.assertIsNone(self.server.poll())
            self.server.kill()
            self.stackreel("analyze", "run.reel", "-o", "run.db")
            self.assertPatched(said)
            self.assertGreater(self.total("alloc", "hammer"), 0)

    def test_cpu_samples_in_the_swapped_pages_and_the_trampolines_have_whole_stacks(self):
        for name in ("jemalloc", "mimalloc"):
            flags, prefix = self.allocators()[name]
            pid = self.run_server(*prefix, build("inject/hammer.c", "-fno-builtin", *flags))
            for attach in ("first", "second"):
                with self.subTest(name, attach=attach):
                    recorder = self.attach(pid, "--hz", 5000, events="heap,cpu")
                    until = cpu_ticks(pid) + 15
                    self.wait_until(lambda: cpu_ticks(pid) > until, "it to run")
                    self.leave(recorder)
                    self.assertGreater(self.total("cpu", "hammer"), 0.1e9)
                    # The collector hears of the trampolines as the process joins, on a detour in the loader.
                    self.assertLess(self.value("""select total(value) from events join stacks using (stack_id)
                        where kind = 'cpu' and ending != 'root' and folded not like 'ld-linux%'
                        and time_ns > (select min(time_ns) from events where kind = 'alloc')"""), 0.005e9)
            self.server.kill()

    def test_a_leak_in_rust_with_prefixed_jemalloc(self):
        self.execute("/usr/bin/rustc", "-O", "-g", PROGRAMS / "heap/leaky.rs",
                     f"-Clink-args={jemalloc_with_prefix('_rjem_')} -lm -lpthread -lc")
        recorder = self.attach(self.run_server("./leaky", 100, "on-demand"), *EXACT, events="heap")
        self.ask("go")
        self.assertPatched(self.leave(recorder))
        self.assertEqual(self.total("inuse", "leaky::remember_session"), 4 * 100 * 1000)
        self.assertLess(self.total("inuse", "leaky::render_page"), 20_000)
        self.assertIn("remember_session", self.stackreel("query", "run.db", "leaks").stdout)

    def test_first_instructions_that_are_hard_to_move(self):
        program = build("heap/odd_calls.cpp")
        alone = self.execute(program, "each_function", 10).stdout
        process = self.start(program, "on_demand", 10)
        self.assertEqual(process.stdout.readline(), "ok\n")
        recorder = self.attach(process.pid, *EXACT, events="heap")
        self.assertEqual(process.communicate("go\n", timeout=60)[0], alone)
        said = recorder.communicate(timeout=60)[1]
        self.stackreel("analyze", "run.reel", "-o", "run.db")
        self.assertPatched(said)
        for caller, size in Facts(alone).items():
            self.assertEqual((self.total("alloc", caller), self.total("inuse", caller)), (size, size / 2), caller)

    @unittest.skipUnless(MACHINE == "aarch64" and " bti" in Path("/proc/cpuinfo").read_text(), "the processor has no BTI")
    def test_code_that_is_guarded_by_bti_stays_so(self):
        library = build("heap/odd_allocator.c", "-shared", "-fPIC", "-nostartfiles", "-mbranch-protection=standard")
        program = build("inject/guarded.c", library)
        for way in ("launch", "attach"):
            with self.subTest(way):
                if way == "launch":
                    self.run_server(STACKREEL, "record", "-o", "run.reel", "-e", "heap", *EXACT, "--", program)
                    recorder = self.server
                    [pid] = [child for child in children_of(recorder.pid) if mappings_of(child, program)]
                else:
                    recorder = self.attach(pid := self.run_server(program), *EXACT, events="heap")
                self.ask("go")
                self.assertTrue(changed_code(pid, library))
                guards = re.findall(rf"(?m)^\S+ r-xp \S+ \S+ (?:0 *|\d+ +{library})\n(?:.*\n)*?VmFlags:(.*)",
                                    Path(f"/proc/{pid}/smaps").read_text())
                self.assertEqual([" bt " in flags for flags in guards], [True] * max(len(guards), 2))
                self.server.stdin.close()
                self.assertEqual((self.server.wait(timeout=60), recorder.wait(timeout=60)), (0, 0))
                self.stackreel("analyze", "run.reel", "-o", "run.db")
                self.assertEqual((self.total("alloc", "allocate"), self.total("inuse", "allocate")), (7000, 6000))

    def test_one_without_a_safe_place_for_a_jump_is_named(self):
        recorder = self.attach(self.serve(PROGRAMS / "heap/odd_allocator.c", "-DCRAMPED"), events="heap")
        self.assertRegex(self.leave(recorder), "the mimalloc in .*/server were not recorded: .*no safe place.*mi_cfree")
        self.assertEqual(self.losses(), {"allocator_already_running": 1, **ONLY_EARLIER_BLOCKS})

    def test_one_that_is_inlined_is_followed_by_its_own_hooks_and_the_cost_is_told(self):
        """Calling the slow path directly is all that is left to see of that."""
        pid = self.run_server(build("inject/server.c", "-Dmalloc=je_malloc_default", *LINKED_IN["jemalloc"]))
        for _ in range(2):
            self.assertRegex(self.find_leak(pid), "the jemalloc in .* own hooks, and took about 10 times as long: .*inlined")
            self.assertEqual(self.losses(), ONLY_EARLIER_BLOCKS)

    def test_under_a_seccomp_filter(self):
        pid = self.run_server(*denying("shmget", "kill"), build("inject/server.c", *self.allocators()["jemalloc"][0]))
        said = self.execute(*AS_ROOT, STACKREEL, "record", "-e", "heap", "--pid", pid, "--duration", "1ms").stderr
        self.assertNotIn("calls of the", said)
        self.ask("leak 1")
