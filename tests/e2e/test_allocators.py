"""Every function that Debian's allocators export is followed, counted as a loss, or harmless."""

import glob
import re
import shutil

from harness import MACHINE
from truth import EVERY_BLOCK, Truth, build, denying

SIZE, OLD_SIZE = 640, 1000  # in allocator_calls.c, which also explains the letters

# The arguments, from each allocator's header or manual. The first pattern that matches holds.
ALLOCATE = {
    r"mi_dupenv_s": "&0v",
    r"(mi_|tc_|scalable_|__)?posix_memalign": "&as",
    r"(mi_|tc_|__libc_)?memalign|(mi_)?aligned_alloc|_aligned_malloc": "as",
    r"(mi_|tc_|scalable_|__libc_)?calloc(_aligned(_at)?)?|mi_mallocn|mi_new_n|mi_alloc_new_n": "nea",
    r"mallocx": "s0",
    r"(mi_|tc_|scalable_|__libc_)?(m|z|v|pv|aligned_m)alloc(_small|_aligned(_at)?|_skip.*)?": "sa",
    r"(mi|tc)_(alloc_)?new(array)?(_aligned)?(_nothrow)?|_Zn[wa]m.*": "sa",
    r"(mi_)?(str|mbs)dup": "t",
    r"(mi_)?strndup": "ts",
    r"mi_wcsdup": "w",
    r"mi_realpath": "/",
}
RESIZE = {
    r"xallocx": "ps00!",
    r"rallocx|__TBB_malloc_safer_realloc|recalloc": "ps0",
    r"(mi_)?reallocarr": "&ne",
    r"(mi_)?reallocarray|mi_(new_)?reallocn|mi_(aligned_(offset_)?)?recalloc.*": "pnea",
    r"(mi_|mi_new_|tc_|scalable_|__libc_)?reallocf?|mi_rez?alloc(_aligned(_at)?)?|mi__?expand": "psa",
    r"(scalable|__TBB_malloc_safer)_aligned_realloc": "psa",
}
FREE = {
    r"mi_free_size_aligned|tc_delete(array)?_sized_aligned|_Zd[la]PvmSt11align_val_t": "psa!",
    r"mi_free_aligned|tc_delete(array)?_aligned.*|_Zd[la]PvSt11align_val_t.*": "pa!",
    r"(tc_)?free_aligned_sized": "pas!",
    r"sdallocx|mi_free_size|(tc_)?free_sized|tc_delete(array)?_sized|_Zd[la]Pvm": "ps!",
    r"(mi_|tc_|scalable_|scalable_aligned_|__libc_|__TBB_malloc_safer_)?[cv]?free|dallocx": "p!",
    r"tc_delete(array)?(_nothrow)?|_Zd[la]Pv.*": "p!",
}
NOT_FOLLOWED = {
    "mi_heap_destroy": "h!",
    "dmalloc_malloc": "00s!", "dmalloc_realloc": "000s!", "dmalloc_free": "!",
    "dmalloc_strndup": "00t2!", "dmalloc_posix_memalign": "&as",
    "_duma_malloc": "s", "_duma_calloc": "ne", "_duma_memalign": "as", "_duma_valloc": "s",
    "_duma_posix_memalign": "&as", "_duma_strdup": "t", "_duma_realloc": "0s", "_duma_free": "!",
    "_duma_deallocate": "!",
}
# Inner functions that cannot be called like the rest. Both are hooked.
NOT_TRIED = {"_duma_allocate", "mi_heap_try_new"}

# They neither hand out a block nor take one back.
HARMLESS = re.compile("|".join([
    r"_Z(?!n[wa]|d[la]).*",  # C++ classes and internals; TBB's pools take their memory from the program
    r"(tc_)?mall(info2?|opt)|mallctl.*|(tc_)?nallocx|sallocx|m(check.*|probe|trace|untrace)",
    r"(mi_|tc_)?malloc_(stats.*|(usable_|good_)?size|info|trim|.et_.*|(en|dis)able.*|iterate|verify)",
    r"mmap(64)?|mremap|munmap|sbrk|mem(cpy|move)|strn?(cat|cpy)|__(start|stop)_.*",
    r"(Malloc(Hook|Extension)_|HeapProfiler|TCMalloc|Profiling).*|GetHeapProfile|IsHeapProfilerRunning",
    r"RunningOnValgrind|tc_(version|(set|query)_new_mode)",
    r"mi_(option|stats|register|reserve|manage|thread|process|arena|subproc|is|debug|abandoned)_.*",
    r"mi_(version|collect|check_owned|good_size|usable_size)",
    r"mi_heap_(new.*|delete|collect|check_owned|contains_block|[gs]et_.*|visit_blocks|guarded_.*)",
    r"mi_heap_(re|un)load|mi_wdupenv_s",  # which always fails on Linux
    r"scalable_(allocation_.*|msize)|__TBB_malloc_(proxy|safer_.*msize)|MallocInitializeITT",
    r"__(scudo|sanitizer)_.*",
    r"(EF|Page|DUMA)_.*|__libc_malloc_pthread_startup|duma_(check.*|alloc_return)",
    r"_duma_(init|assert|mem(cpy|move)|strn?(cat|cpy|len))",
    r"_dmalloc_.*|loc_.*|dmalloc_(count|debug|error|examine|get|log|mark|memory|v?message|page).*",
    r"dmalloc_(shutdown|strerror|tag_pnt|track|verify.*)",
]))


def arguments(name, table):
    """mimalloc has most functions twice, and the second takes a heap first."""
    plain = name.replace("mi_heap_", "mi_")
    letters = next((table[key] for key in table if re.fullmatch(key, plain)), None)
    return letters and "h" * (plain != name) + letters


def partners(name):
    """The calls that make a block for this function, and that free one from it."""
    if "scalable" in name or "TBB" in name:
        return "scalable_aligned_malloc:{}a", "scalable_free:p!"
    if match := re.match(r"_Z[nd](.)|tc_(?:new|delete)(.?)", name):
        new, delete = ("_Znam", "_ZdaPv") if "a" in match.groups() else ("_Znwm", "_ZdlPv")
        aligned = "St11align_val_t" * ("align" in name)
        return f"{new}{aligned}:{{}}a", f"{delete}{aligned}:pa!"
    return "memalign:a{}" if "aligned" in name else "malloc:{}", "free:p!"


def chains(name):
    """Each chain of calls that tries a function, with the (size, is live) of its blocks."""
    if HARMLESS.fullmatch(name):
        return {}
    make, release = partners(name)
    if letters := arguments(name, ALLOCATE):
        size = len("/\0") if "/" in letters else SIZE
        return {f"{name}:{letters}": [(size, True)], f"{name}:{letters},{release}": [(size, False)]}
    if letters := arguments(name, RESIZE):
        return {f"{make.format('o')},{name}:{letters}": [(OLD_SIZE, False), (SIZE, True)]}
    if letters := arguments(name, FREE):
        return {f"{make.format('s')},{name}:{letters}": [(SIZE, False)]}
    return {}


def installed(pattern):
    [first, *_] = sorted(glob.glob(f"/usr/lib/*-linux-gnu/{pattern}") + glob.glob(f"/usr/lib/{pattern}"))
    return first


class Allocators(Truth):
    def exports(self, library):
        table = self.execute("nm", "-D", "--defined-only", library).stdout
        return sorted(set(re.findall(r"(?m)^\w+ [TWi] (\w+)", table)))

    def run_chains(self, library, calls):
        self.profile("env", f"LD_PRELOAD={library}", build("heap/allocator_calls.c"), library, *calls,
                     record=EVERY_BLOCK)

    def check_linked_in(self, pattern, archive):
        """By patches, and then by the allocator's own hooks, to which tcmalloc reports whole pages."""
        program = build("heap/allocator_calls.c", "-rdynamic", "-Wl,--whole-archive", f"-l:{archive}",
                        "-Wl,--no-whole-archive", "-lstdc++", "-lm")
        for wrapper, only in (((), None), (denying("mprotect_exec"), "(?!.*valloc).*")):
            with self.subTest(wrapper):
                self.check(pattern, only, lambda _, calls, wrapper=wrapper: self.measure_as(
                    wrapper, program, "", *calls, record=EVERY_BLOCK))

    def check(self, pattern, only=None, run=None):
        library, run = installed(pattern), run or self.run_chains
        names = [name for name in self.exports(library) if not only or re.fullmatch(only, name)]
        self.assertEqual([name for name in names if not chains(name) and name not in {*NOT_FOLLOWED, *NOT_TRIED}
                          and not HARMLESS.fullmatch(name)], [], "unknown functions")

        expected = {chain: blocks for name in names for chain, blocks in chains(name).items()}
        self.assertGreater(len(expected), 10)
        run(library, expected)
        found = {chain: [] for chain in expected}
        for place, size, is_live in self.rows("""select thread, size, free_ns is null from allocations
                join stacks using (stack_id) where leaf = 'make_call' order by alloc_ns"""):
            found[list(expected)[int(place)]].append((size, is_live))
        self.assertEqual({chain: found[chain] for chain in found if found[chain] != expected[chain]}, {})
        self.assertNotIn("heap_calls_not_followed", self.losses())

        for name in filter(NOT_FOLLOWED.get, names):
            with self.subTest(name):
                run(library, [f"{name}:{NOT_FOLLOWED[name]}"])
                self.assertEqual(self.losses().get("heap_calls_not_followed"), 1)

    def test_glibc(self):
        self.check("libc.so.6", only=r"(__libc_)?((m|c|re|p?v|aligned_)alloc(array)?|c?free(_.*sized)?"
                                     r"|(posix_)?memalign)(?<!__libc_reallocarray)(?<!cfree)")

    def test_jemalloc(self):
        self.check("libjemalloc.so.2")

    def test_tcmalloc(self):
        self.check("libtcmalloc.so.4")

    def test_tcmalloc_for_debugging(self):
        self.check("libtcmalloc_minimal_debug.so.4")

    def test_mimalloc(self):
        self.check("libmimalloc.so")

    def test_jemalloc_linked_in(self):
        self.check_linked_in("libjemalloc.so.2", "libjemalloc_pic.a")

    def test_tcmalloc_linked_in(self):
        self.check_linked_in("libtcmalloc_minimal.so.4", "libtcmalloc_minimal.a")

    def test_mimalloc_inside_a_library(self):
        """Debian has no archive of it. Under another name, it passes for a library of the program's."""
        copy = shutil.copy(installed("libmimalloc.so"), self.dir / "libserver.so")
        self.check("libmimalloc.so", run=lambda _, calls: self.run_chains(copy, calls))

    def test_tbbmalloc_beside_glibc(self):
        self.check("libtbbmalloc.so.2")

    def test_tbbmalloc_in_place_of_glibc(self):
        self.check("libtbbmalloc_proxy.so.2")

    def test_scudo(self):
        self.check(f"llvm-*/lib/clang/*/lib/linux/libclang_rt.scudo_standalone-{MACHINE}.so")

    def test_electric_fence(self):
        self.check("libefence.so.0")

    def test_duma(self):
        self.check("libduma.so.0")

    def test_dmalloc(self):
        self.check("libdmallocthcxx.so.5")
