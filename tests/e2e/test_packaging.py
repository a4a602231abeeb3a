"""An installed Stackreel works by itself, wherever it is, and programs can link against it."""

import re
import shlex
import shutil

from harness import BUILD, LINK_SHARED, PROGRAMS, ROOT, STACKREEL, Scenario

CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.18)
project(user {language})
find_package(stackreel 0.1 REQUIRED)
foreach(library stackreel static)
  add_executable(with_${{library}} {source})
  target_link_libraries(with_${{library}} PRIVATE stackreel::${{library}})
endforeach()
"""


class PackagingTest(Scenario):
    def install(self):
        """Installs, then moves the tree, so that nothing can depend on where it was put."""
        self.execute("cmake", "--install", BUILD, "--prefix", self.dir / "first")
        self.prefix = (self.dir / "first").rename(self.dir / "moved")
        self.command = self.prefix / "bin" / "stackreel"
        self.library_dir = next(self.prefix.rglob("libstackreel.so")).parent
        for name in ("linked.c", "linked.cc"):
            shutil.copy(PROGRAMS / "report" / "linked.c", self.dir / name)

    def assert_does_the_main_job(self, command, prefix):
        busy = "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done; cat /proc/$$/maps"
        maps = self.execute(command, "record", "-o", "run.reel", "--", "sh", "-c", busy).stdout
        self.assertRegex(maps, rf"{re.escape(str(prefix))}/lib\S*/libstackreel\.so")
        self.assertNotIn(str(BUILD), maps)
        self.execute(command, "analyze", "run.reel", "-o", "run.db")
        self.assertGreater(self.value("select sum(value) from totals where kind = 'cpu'"), 10**7)
        self.execute(command, "report", "run.db", "-o", "report.html")

    def assert_records_itself(self, program, is_shared, **options):
        self.assertEqual("libstackreel.so" in self.execute("readelf", "-d", program).stdout, is_shared)
        (self.dir / "self.reel").unlink(missing_ok=True)
        self.execute(program, **options)
        self.execute(self.command, "analyze", "self.reel", "-o", "run.db")
        self.assertEqual(self.rows("select leaf, value from totals join stacks using (stack_id)"), [("main", 42)])

    def test_installed_command_also_through_a_link(self):
        self.install()
        (self.dir / "link").symlink_to(self.command)
        self.assert_does_the_main_job(self.dir / "link", self.prefix)

    def test_pkg_config(self):
        self.install()

        def flags(*options):
            environment = {"PKG_CONFIG_PATH": str(self.library_dir / "pkgconfig")}
            return shlex.split(self.execute("pkg-config", *options, "stackreel", env=environment).stdout)

        self.assertEqual(flags("--modversion"), self.stackreel("--version").stdout.split()[1:])
        static = [f.replace("-lstackreel", "-l:libstackreel.a") for f in flags("--static", "--cflags", "--libs")]
        for compiler, source in [("gcc", "linked.c"), ("g++", "linked.cc")]:
            build = [compiler, "-g", "-Wall", "-Wextra", "-Wpedantic", "-Werror", source, "-o", "user"]
            self.execute(*build, *flags("--cflags", "--libs"))
            self.assert_records_itself("./user", True, env={"LD_LIBRARY_PATH": str(self.library_dir)})
            self.execute(*build, *static)
            self.assert_records_itself("./user", False)

    def test_the_libraries_take_no_names_from_programs_and_read_no_files(self):
        self.install()
        archive = self.library_dir / "libstackreel.a"
        defined = self.execute("nm", "--extern-only", "--defined-only", "-j", archive).stdout.split()
        self.assertEqual(sorted(defined), [f"stackreel_{name}" for name in (
            "event", "event_pcs", "kind", "label", "mark", "span_enter", "span_leave", "start", "stop")])
        for library in (archive, self.library_dir / "libstackreel.so"):
            names = self.execute("nm", "-j", library).stdout
            self.assertRegex(names, r"(?m)^reel_writer_")
            self.assertNotRegex(names, r"(?m)^(reel_read|g?elf_|must_alloc|exit\b)")

    def test_cmake_package(self):
        self.install()
        for language, source in [("C", "linked.c"), ("CXX", "linked.cc")]:
            (self.dir / "CMakeLists.txt").write_text(CMAKE_PROJECT.format(language=language, source=source))
            self.execute("cmake", "-G", "Ninja", "-B", language, f"-DCMAKE_PREFIX_PATH={self.prefix}")
            self.execute("cmake", "--build", language)
            self.assert_records_itself(f"{language}/with_stackreel", True)
            self.assert_records_itself(f"{language}/with_static", False)

    def test_deb(self):
        self.execute("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", self.dir)
        package, = self.dir.glob("stackreel_*.deb")
        self.execute("dpkg-deb", "--extract", package, "root")
        prefix = self.dir / "root" / "usr"
        self.assert_does_the_main_job(prefix / "bin" / "stackreel", prefix)
        for path in ["include/stackreel.h", "share/man/man1/stackreel.1.gz",
                     "share/bash-completion/completions/stackreel", "share/doc/stackreel/docs/report.md"]:
            self.assertTrue((prefix / path).is_file(), path)

        depends = re.findall(r"(?:^|, )([^ ,\n]+)", self.execute("dpkg-deb", "-f", package, "Depends").stdout)
        dynamic = self.execute("readelf", "-d", prefix / "bin" / "stackreel", *prefix.rglob("libstackreel.so")).stdout
        needed = set(re.findall(r"NEEDED.*\[(.*)\]", dynamic))
        provided = {path.rsplit("/")[-1] for path in self.execute("dpkg-query", "-L", *depends).stdout.split()}
        self.assertIn("libsqlite3.so.0", needed)
        self.assertEqual(needed - provided, set())

    def commands(self):
        names = re.findall(r"^  (\w+) ", self.stackreel("--help").stdout.split("Commands:")[1].split("\n\n")[0], re.M)
        self.assertLessEqual({"record", "analyze", "diff", "report"}, set(names))
        return names

    def test_manual_page_has_every_word_of_the_help(self):
        self.install()
        result = self.execute("man", "--warnings", "-l", self.prefix / "share/man/man1/stackreel.1.gz",
                              env={"MANWIDTH": "200", "LC_ALL": "C"})
        self.assertEqual(result.stderr, "")
        page = " ".join(result.stdout.split())
        for command in self.commands():
            self.assertIn(f"STACKREEL {command.upper()}", page)
            for line in self.stackreel(command, "--help").stdout.splitlines():
                self.assertIn(" ".join(line.removeprefix("Usage:").removesuffix(":").split()), page)

    def complete(self, *words):
        script = """source "$1"; shift; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
                    _stackreel "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; printf '%s\\n' "${COMPREPLY[@]}" """
        result = self.execute("bash", "-c", script, "-", ROOT / "packaging" / "completion.bash", STACKREEL, *words)
        return sorted(filter(None, result.stdout.splitlines()))

    def test_completion_offers_what_each_command_takes(self):
        self.assertEqual(self.complete("re"), ["record", "report"])
        for command in self.commands():
            usage = self.stackreel(command, "--help").stdout.split("\n\n")[0]
            offered = self.complete(command, "--")
            self.assertLessEqual(set(re.findall(r"--[a-z][a-z-]*", usage)), set(offered), command)
            for option in offered:
                # Alone, `record --system` would record this machine. An option may take one of the
                # wrong words as its value, and the other still stops the command.
                result = self.stackreel(command, option, "--wrong", "--wrong", status=None, input="")
                self.assertNotIn(f"unknown option '{option}'", result.stderr)
        self.assertEqual(self.complete("export", "--format", ""), ["folded", "pprof", "speedscope"])
        self.assertEqual(self.complete("record", "--", "ls", "--"), [])

    def test_completion_quotes_names_from_the_profile(self):
        program = self.compile("report/scripted.c", *LINK_SHARED)
        self.profile(program, "mark=warm up", "parse=1", "mark=$(echo ran)", record=["-e", "none"])
        self.assertEqual(self.complete("top", "run.db", "--phase", ""), [r"\$\(echo\ ran\)", r"warm\ up"])
        self.assertEqual(self.complete("diff", "run.db", "--per", ""), ["second", "work"])
        self.stackreel("analyze", "run.db", "--host", "web1", "--tag", "run=14", "--tag", "build=1a")
        self.assertEqual(self.complete("diff", "run.db", "--old-host", ""), ["web1"])
        self.assertEqual(self.complete("top", "run.db", "--tag", "r"), ["run=14"])
        self.assertEqual(self.complete("top", "run.db", "--tag", "run", "=", "1"), ["14"])
