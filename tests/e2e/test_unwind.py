"""The unwinder by itself, linked into programs that check it."""

import re
from collections import namedtuple

from harness import LIBRARY_DIR, LOADER, MACHINE, ROOT, Scenario

UNWINDER = LIBRARY_DIR / "libcollector.a"
HARDENING = {"x86_64": "-fcf-protection", "aarch64": "-mbranch-protection=pac-ret+leaf+b-key+bti"}[MACHINE]
MANY = {"x86_64": 1000, "aarch64": 500}[MACHINE]  # steps; a tracer's count only twice for one instruction
MAIN = 1
Module = namedtuple("Module", "path start flags build_id size mtime_ns")


class Stepper(Scenario):
    """The program fails on any stack that is not whole or that differs from its reference."""

    def step(self, compiler, *flags):
        program = self.compile("unwind/single_step.c", *flags, UNWINDER, compiler=compiler)
        seen = {name: int(count) for name, count in
                map(str.split, self.execute(program).stdout.splitlines())}
        self.assertGreater(seen["compared"], 1000)
        self.assertGreater(seen["vdso"], 10)
        self.assertGreater(seen["handler"], MANY // 10)
        return seen


class SingleStep(Stepper):
    def test_agrees_with_the_reference_at_every_instruction(self):
        for compiler in ("gcc", "clang"):
            for flags in ("-O0", "-O1", "-O2", "-Os", "-O3 -fno-omit-frame-pointer -no-pie",
                          f"-O2 {HARDENING} -fstack-clash-protection"):
                with self.subTest(compiler=compiler, flags=flags):
                    seen = self.step(compiler, "-Wl,-z,lazy", *flags.split())
                    self.assertGreater(seen["loader"], MANY, "lazy binding through the PLT")
                    self.assertGreater(seen["compared"], 0.9 * seen["steps"])

    def test_goes_through_a_plt_that_has_no_table(self):
        self.assertGreater(self.step("clang", "-fuse-ld=lld", "-Wl,-z,lazy")["without_tables"], 10)

    def test_static_programs(self):
        for flag in ("-static", "-static-pie"):
            with self.subTest(flag):
                self.step("gcc", flag)


class LinkRegister(Scenario):
    def test_the_quick_walk_needs_no_fixed_place_for_return_addresses(self):
        """Builds the unwinder as if calls pushed nothing, so that each rule has to say the place."""
        arch = ROOT / "common" / "arch" / MACHINE
        header = self.dir / "changed" / arch.relative_to(ROOT) / "registers.h"
        header.parent.mkdir(parents=True)
        text, changes = re.subn(r"SR_CALL_PUSHES = \d+", "SR_CALL_PUSHES = 0",
                                (arch / "registers.h").read_text())
        self.assertEqual(changes, 1)
        header.write_text(text)
        self.execute("gcc", "-O2", "-D_GNU_SOURCE", "-Ichanged", f"-I{ROOT}",
                     ROOT / "tests/unit/test_unwind_local.c", *ROOT.glob("recorder/unwind/*.c"),
                     *arch.glob("*.c"), "-lcmocka", "-o", "walks")
        self.execute("./walks")


class Modules(Scenario):
    def setUp(self):
        super().setUp()
        self.program = self.compile("unwind/modules.c", UNWINDER)

    def plugin(self, name, size=16, *flags):
        return self.compile("unwind/plugin.c", "-shared", "-fPIC", f"-DFRAME_SIZE={size}", *flags,
                            output=name)

    def observe(self, *command, **options):
        """Gives the announced modules, and the walks as lists of addresses."""
        modules, walks = [], []
        for kind, *fields in (line.split("\t") for line in
                              self.execute(*command, **options).stdout.splitlines()):
            if kind == "module":
                path, start, flags, build_id, size, mtime_ns = fields
                modules.append(
                    Module(path, int(start), int(flags), build_id, int(size), int(mtime_ns)))
            else:
                self.assertEqual(fields[0], "root")
                walks.append(fields[1:])
        return modules, walks

    def build_id(self, path):
        found = re.search(r"Build ID: (\w+)", self.execute("readelf", "-n", path).stdout)
        return found[1] if found else ""

    def test_a_library_in_the_place_of_another(self):
        for build_id in ("sha1", "none"):
            with self.subTest(build_id=build_id):
                a, b = (self.plugin(name, size, f"-Wl,--build-id={build_id}")
                        for name, size in (("a.so", 16), ("b.so", 80)))
                modules, walks = self.observe(self.program, a, b, b, a)
                plugins = [module for module in modules if module.path in (str(a), str(b))]
                self.assertEqual([module.path for module in plugins], [str(a), str(b), str(a)])
                self.assertEqual(len({module.start for module in plugins}), 1)
                self.assertEqual(walks[1:-1], [walks[1]] * 8)
                file = b.stat()
                self.assertEqual(plugins[1][3:], ("", file.st_size, file.st_mtime_ns)
                                 if build_id == "none" else (self.build_id(b), 0, 0))

    def check_paths(self, *command, library="a.so", **environment):
        expected = {str(self.plugin(library)), str(self.program)}
        modules, _ = self.observe(*command, f"./{library}", env={"THEN_CHDIR": "/", **environment})
        self.assertEqual({m.path for m in modules if "libc.so" not in m.path
                          and "/ld-" not in m.path}, expected)
        self.assertEqual([(m.path, m.build_id) for m in modules if m.flags == MAIN],
                         [(str(self.program), self.build_id(self.program))])

    def test_paths_are_absolute_however_the_program_started(self):
        self.check_paths("./modules")
        self.check_paths(LOADER, "./modules")
        self.check_paths("modules", PATH=".")
        script = self.dir / "script"
        script.write_text("#!./modules\n")
        script.chmod(0o755)
        modules, _ = self.observe(script, status=1)  # a script is no library
        self.assertEqual([m.path for m in modules if m.flags == MAIN], [str(self.program)])

    def test_path_of_a_deleted_library(self):
        self.check_paths("./modules", library="doomed.so")

    def test_paths_without_descriptors(self):
        self.check_paths("./modules", THEN_NO_DESCRIPTORS="1")

    def test_paths_without_proc(self):
        hidden = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh"]
        self.check_paths(*hidden, "./modules")
        self.check_paths(*hidden, LOADER, "./modules")
