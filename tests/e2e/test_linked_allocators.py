"""Allocators inside the program or a library: patched, followed by their own hooks, or named.
test_allocators.py tries each of their functions."""

import functools
import itertools
import os
import re
import shutil
import subprocess
import unittest

from harness import LINK_SHARED, MACHINE, PROGRAMS
from test_allocators import installed
from test_heap import KEEP, LINKED_IN, sampled
from truth import AS_ROOT, CLOCKS, EVERY_BLOCK, Facts, Truth, build, denying, public_folder

LIBRARY = ("-shared", "-fPIC")
ROOM_FOR_TLS = {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=16384"}  # Debian's jemalloc needs it
JEMALLOC_API = ("malloc calloc realloc free posix_memalign aligned_alloc memalign valloc mallocx rallocx xallocx"
                " dallocx sdallocx mallctl malloc_conf malloc_message malloc_usable_size").split()


@functools.cache
def jemalloc_with_prefix(prefix):
    """As `configure --with-jemalloc-prefix` would name it."""
    archive = public_folder() / f"lib{prefix}.a"
    subprocess.run(["objcopy", *(f"--redefine-sym={name}={prefix}{name}" for name in JEMALLOC_API),
                    installed("libjemalloc_pic.a"), archive], check=True)
    return archive


def embedded_jemalloc():
    return build("heap/embeds_jemalloc.c", *LIBRARY, *LINKED_IN["jemalloc"], "-Wl,--exclude-libs,ALL")


class LinkedAllocators(Truth):
    def blocks(self, *leaves):
        return [row for row in self.rows("""select leaf, size, free_ns is null from allocations
            join stacks using (stack_id) order by 2, 3""") if row[0] in leaves]

    def assertHeapKnown(self, facts, share=0):
        for name in facts:
            self.assertWithin(self.total(*name.split(".")), facts[name], share, name)
        self.assertEqual(self.losses(), {})

    def test_a_leak_in_rust_with_prefixed_jemalloc(self):
        self.execute("/usr/bin/rustc", "-O", "-g", PROGRAMS / "heap/leaky.rs",
                     f"-Clink-args={jemalloc_with_prefix('_rjem_')} -lm -lpthread -lc")
        # 9,000 samples of the leak put 5% at 4.7 standard deviations.
        facts = self.measure("./leaky", 5000, record=(*sampled("2K"), "--lossless"))
        [(leaf, size), *rest] = self.rows("""select leaf, sum(value) from totals join stacks using (stack_id)
            where kind = 'inuse' group by 1 order by 2 desc""")
        self.assertEqual(leaf, "leaky::remember_session")
        self.assertWithin(size, facts["leaked"], 0.05)
        self.assertLess(sum(size for _, size in rest), facts["leaked"] / 100)
        self.assertGreater(self.total("alloc", "leaky::render_page"), 4 * facts["leaked"])
        self.assertIn("remember_session", self.stackreel("query", "run.db", "leaks").stdout)
        self.assertEqual(self.losses(), {})

    def test_estimates_with_the_je_prefix_after_exec(self):
        names = [f"-D{name}=je_{name}" for name in ("malloc", "calloc", "realloc", "free")]
        program = build("truth/heap.c", *names, "-no-pie", jemalloc_with_prefix("je_"), "-lm")
        self.assertHeapKnown(self.measure("env", "-i", program, "leak_spike_churn", 200000,
                                          record=sampled("8K")), 0.05)

    def test_patches_are_preferred(self):
        for allocator, flags in LINKED_IN.items():
            program = build("heap/linked.c", *flags, "-lstdc++", "-lm", KEEP, *LINK_SHARED)
            self.assertEqual(self.measure(program, "counts_hooks"), {"hooks": 0}, allocator)

    def test_estimates_of_tcmalloc_by_patches_and_by_its_own_hooks(self):
        program = build("truth/heap.c", *LINKED_IN["tcmalloc"], "-lstdc++", "-lm")
        for wrapper in ((), denying("mprotect_exec")):
            with self.subTest(wrapper):
                self.assertHeapKnown(self.measure_as(wrapper, program, "leak_spike_churn", 200000,
                                                     record=sampled("8K")), 0.05)
                self.assertEqual("by its own hooks, and took about 3 times" in self.summary, bool(wrapper))

    def test_first_instructions_that_are_hard_to_move(self):
        program = build("heap/odd_calls.cpp")
        for count, record, share in ((10, EVERY_BLOCK, 0), (40000, (*sampled("2K"), "--lossless"), 0.055)):
            facts = self.measure(program, "each_function", count, record=record)
            self.assertEqual((len(facts), len(facts.behaviour)), (6, 3))
            for caller, size in facts.items():
                self.assertWithin(self.total("alloc", caller), size, share, caller)
                self.assertWithin(self.total("inuse", caller), size / 2, share, caller)

    @unittest.skipIf(MACHINE == "aarch64", "a jump takes no more than one instruction's place")
    def test_a_function_without_a_site_has_its_entry_overwritten(self):
        facts = self.measure(build("heap/odd_calls.cpp", "-DCRAMPED"), "each_function", 10, record=EVERY_BLOCK)
        self.assertEqual(self.total("inuse", "direct_call"), facts["direct_call"] / 2)
        self.assertEqual(self.losses(), {})

    def test_what_cannot_be_patched_is_named_and_left_alone(self):
        for flags, wrapper, cause in (
                (["-DLOOPS_INTO_ENTRY"], (), "cannot safely replace the first bytes of mi_cfree"),
                ([], denying("mprotect_exec"), "may not change its code"),
                ([], denying("mprotect_exec", "kill"), "may not change its code")):
            program = build("heap/odd_calls.cpp", *flags)
            self.assertEqual(len(self.measure_as(wrapper, program, "each_function", 10, record=EVERY_BLOCK)), 6)
            self.assertRegex(self.summary, f"the mimalloc in {program} .*{cause}")
            self.assertEqual(self.losses(), {"allocator_not_patched": 1})
            self.assertEqual(self.total("alloc", "direct_call"), 0)

    def test_an_allocator_that_is_inlined(self):
        """Calling the slow path directly is all that is left to see of that."""
        program = build("truth/heap.c", "-Dmalloc=je_malloc_default", *LINKED_IN["jemalloc"])
        self.assertHeapKnown(self.measure(program, "leak_spike_churn", 100, record=EVERY_BLOCK))

        result = self.profile(build("heap/odd_calls.cpp", "-DINLINED"), "each_function", 10, record=EVERY_BLOCK)
        self.assertRegex(result.stderr, "the mimalloc in .* inlined")
        self.assertEqual(self.losses(), {"allocator_not_patched": 1})
        self.assertEqual(self.total("alloc", "direct_call"), 10000)

    def test_namesakes_are_left_alone(self):
        for flags in (LINKED_IN["jemalloc"], ["-DFALSE_SIGN"]):
            self.profile(build("heap/namesakes.c", "-O2", *flags), record=EVERY_BLOCK)
            self.assertEqual(self.blocks("main"), [("main", 1000, True)])
            self.assertEqual(self.losses(), {})

    def test_arguments_that_llvm_has_dropped(self):
        for linker in ("bfd", "lld"):
            # The system's own, as other builds of clang may lack the plugin for GNU ld.
            self.execute("/usr/bin/clang", "-O2", "-flto", f"-fuse-ld={linker}",
                         PROGRAMS / "heap/constant_arguments.c", env={"PATH": "/usr/bin"})
            self.profile("./a.out", record=EVERY_BLOCK)
            self.assertEqual(self.blocks("main"), [("main", 1000, True)])
            self.assertEqual(self.losses(), {"allocator_not_patched": 1})

    def test_a_program_that_exports_nothing_however_it_is_linked(self):
        (self.dir / "bare.c").write_text("void *je_malloc(long); int main(void) { return !je_malloc(1000); }")
        (self.dir / "hide").write_text("{ local: *; };")
        for linker in ("bfd", "gold", "lld"):
            self.execute("gcc", "-no-pie", f"-fuse-ld={linker}", "-Wl,--version-script=hide", "bare.c",
                         jemalloc_with_prefix("je_"), "-lm")
            self.profile("./a.out", record=EVERY_BLOCK)
            self.assertEqual(self.blocks("main"), [("main", 1000, True)], linker)

    def test_a_stripped_program(self):
        for build_id in ("sha1", "none"):
            program = build("truth/heap.c", *LINKED_IN["jemalloc"], f"-Wl,--build-id={build_id}")
            self.execute("objcopy", "--only-keep-debug", program, "heap.debug")
            self.execute("objcopy", "--strip-all", "--add-gnu-debuglink=heap.debug", program, "heap")
            self.assertHeapKnown(self.measure("./heap", "leak_spike_churn", 100, record=EVERY_BLOCK))

        whole, debug = (self.dir / "heap.debug").read_bytes(), self.dir / "heap.debug"
        for spoil in (lambda: shutil.copy(build("heap/odd_calls.cpp"), debug),
                      lambda: debug.write_bytes(whole[:len(whole) // 2]), lambda: os.mkfifo(debug)):
            debug.unlink()
            spoil()
            result = self.stackreel("record", *EVERY_BLOCK, "-o", "run.reel", "--", "./heap", "leak_spike_churn", 100)
            self.assertRegex(result.stderr, "the jemalloc in /.*/heap .* no debug file")
        debug.unlink()
        self.analyze()
        self.assertEqual(self.losses(), {"allocator_stripped": 1})
        self.assertGreaterEqual(self.total("alloc"), Facts(result.stdout)["alloc.churn"], "by its exports")

    def test_debug_files_in_the_systems_folder(self):
        program = build("truth/heap.c", *LINKED_IN["jemalloc"], "-Wl,--build-id=0x0123456789abcdef")
        self.execute("objcopy", "--only-keep-debug", program, "heap.debug")
        self.execute("objcopy", "--strip-all", "--add-gnu-debuglink=heap.debug", program, "heap")
        debug = self.dir / "heap.debug"
        private = (*AS_ROOT, "unshare", "--mount", "sh", "-c", 'mount --bind system /usr/lib/debug && exec "$@"', "-")
        for place in (".build-id/01/23456789abcdef.debug", f"{self.dir.resolve()}/heap.debug"):
            os.renames(debug, debug := self.dir / f"system/{place}")
            self.measure_as(private, "./heap", "leak_spike_churn", 100, record=EVERY_BLOCK)
            self.assertEqual(self.losses(), {}, place)

    def test_a_library_at_the_start_or_loaded_among_threads(self):
        for command in (("env", f"LD_PRELOAD={embedded_jemalloc()}", build("heap/linked.c"), "has_library"),
                        (build("heap/linked.c"), "loads_library", embedded_jemalloc())):
            self.measure(*command, record=EVERY_BLOCK, env=ROOM_FOR_TLS)
            self.assertEqual(self.blocks("library_starts", "library_works"), [
                ("library_starts", 3000, True), ("library_works", 4000, True), ("library_works", 5000, False)])
            self.assertEqual(self.losses(), {})

    def test_a_library_that_is_loaded_again_and_again(self):
        facts = self.measure(build("heap/linked.c"), "reloads_library", build("heap/odd_allocator.c", *LIBRARY),
                             record=EVERY_BLOCK)
        self.assertEqual(self.blocks("reloads_library").count(("reloads_library", 1000, True)), 70)
        self.assertEqual(self.losses(), {})
        self.assertLess(facts["new_mappings"], 10)

    def test_a_library_without_init_is_named_at_exit(self):
        library = build("heap/odd_allocator.c", *LIBRARY, "-nostartfiles")
        result = self.profile(build("heap/linked.c"), "loads_library", library, record=EVERY_BLOCK)
        self.assertIn(f"the mimalloc in {library}", result.stderr)
        self.assertEqual(self.losses(), {"allocator_already_running": 1})

    def test_cpu_samples_in_trampolines_have_whole_stacks(self):
        for clock in ("auto", "timer"):
            with self.subTest(clock):
                self.measure(build("heap/linked.c", *LINKED_IN["jemalloc"]), "churns_in_a_child",
                             record=("--hz", "5000", *CLOCKS[clock]))
                stacks = self.stacks("cpu")
                self.assertEqual([folded for folded, _ in stacks if re.search(r";churn;(\?|\[|0x)", folded)], [])
                self.assertGreater(sum(value for (folded, ending), value in stacks.items() if ending == "root"
                                       and ";churn" in folded), 0.9 * sum(stacks.values()) - 20e6, stacks)
                self.assertEqual([loss for loss in self.losses() if "jit" in loss], [])

    def test_a_program_that_records_itself_by_patches_and_by_the_allocators_hooks(self):
        for (allocator, flags), wrapper in itertools.product(LINKED_IN.items(), ((), denying("mprotect_exec"))):
            with self.subTest(allocator, wrapper=wrapper):
                program = build("heap/linked.c", *flags, "-lstdc++", "-lm", KEEP, *LINK_SHARED)
                self.assertEqual(Facts(self.execute(*wrapper, program, "records_itself").stdout), {"hooks": 0})
                self.analyze("own.reel")
                self.assertEqual(self.blocks("leak"), [("leak", 7000, True), ("leak", 9000, False)])
                self.assertEqual(self.losses(), {})

    def test_a_program_that_records_itself_has_an_allocator_without_hooks(self):
        for flags, losses in (([], {}), (["-DCRAMPED"], {"allocator_already_running": 1})):
            self.execute(build("heap/linked.c", PROGRAMS / "heap/odd_allocator.c", *flags, KEEP, *LINK_SHARED),
                         "records_itself")
            self.analyze("own.reel")
            self.assertEqual(self.losses(), losses)

    def test_first_instructions_that_are_taken_back_and_run_again_do_the_same(self):
        """For all the functions of jemalloc."""
        program = build("heap/prologues.c", "-no-pie", "-w", "-Wl,-u,mallocx", *LINKED_IN["jemalloc"])
        functions = re.findall(r"(?m)^(\w+) [Tt] (\w+)$", self.execute("nm", program).stdout)
        *differing, compared = self.execute(program, input="".join(
            f"{address} {name}\n" for address, name in functions if not name.endswith("_code"))).stdout.splitlines()
        self.assertEqual(differing, [])
        self.assertGreater(int(compared), 5000 if MACHINE == "x86_64" else 500)  # there, one of each function

    def test_instructions_are_decoded_as_objdump_does(self):
        libraries = os.environ.get("STACKREEL_DECODED_LIBRARIES", "libmimalloc.so").split()
        listing = self.execute("objdump", "-d", "-j", ".text", "--insn-width=16", *map(installed, libraries)).stdout
        lines = [line for line in re.findall(r"(?m)^ *(\w+):\t([^\t]+)\t(.*)", listing) if not line[1].startswith("9b ")]
        if MACHINE == "aarch64":  # It shows words.
            lines = [(address, bytes.fromhex(code)[::-1].hex(" "), text) for address, code, text in lines]
        decoded = self.execute(build("heap/instruction_ends.c"),
                               input="".join(f"{address} {code}\n" for address, code, _ in lines)).stdout.splitlines()
        self.assertGreater(len(decoded), 10000)
        for (address, code, text), found in zip(lines, decoded, strict=True):
            target = re.search(r"(?:^(?:\S+ )*?(?:j\w+|call|loop\w*) +|# )([0-9a-f]+) <", text)
            if MACHINE == "aarch64":
                target = re.search(r"\b([0-9a-f]+) <", text)
            expected = f"{int(address, 16) + len(code.split()):x} {target[1] if target else 0}"
            self.assertEqual(found, expected, f"{code} {text}")
