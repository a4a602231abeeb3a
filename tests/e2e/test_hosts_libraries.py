"""Hosts that lean on the dynamic loader, or are started in unusual ways."""

import shutil

from harness import LIBRARY_DIR, LOADER
from truth import CLOCKS, HIGH_RATES, Facts, Truth, build


def plugin(letter="a"):
    frame = 200 if letter == "a" else 1000
    return build("hosts/plugin.c", "-shared", "-fPIC", f"-DWORK=work_{letter}",
                 f"-DFRAME_SIZE={frame}")


def program():
    return build("hosts/libraries.c", "-Wl,-rpath,$ORIGIN/plugins")


class Libraries(Truth):
    def place(self, source, path):
        (self.dir / path).parent.mkdir(exist_ok=True)
        shutil.copy(source, self.dir / path)

    def place_tls_libraries(self):
        for number in range(64):
            self.place(plugin(), f"copy{number}.so")

    def test_threads_inside_the_loader(self):
        def check(facts):
            self.assertCpuAccounted(facts)
            self.assertGreater(self.rooted_share(), 0.97)
            for function in ("load_and_unload", "take_backtrace", "throw_and_catch",
                             "list_libraries"):
                self.assertGreater(self.total("cpu", function), 0.1 * facts["cpu"], function)
            self.assertEqual(self.rooted_share("alloc", "allocate_in_callback"), 1)

        self.host(build("hosts/loader_storm.cpp"), "storm", plugin(), check=check, is_crowded=True)

    def test_a_thread_first_asks_for_its_attributes(self):
        self.host(program(), "getattr_first")
        self.profile(program(), "getattr_first", record=("--heap-interval", "1"))
        self.assertGreaterEqual(self.total("alloc", "asks_for_attributes", "samples"), 51)

    def test_many_libraries_with_thread_local_data(self):
        self.place_tls_libraries()
        self.host(program(), "many_with_tls")
        self.profile(program(), "many_with_tls", record=("--heap-interval", "1"))
        self.assertGreaterEqual(self.total("alloc", "work_a", "samples"), 2 * 64)
        self.assertEqual(self.rooted_share("alloc", "work_a"), 1)

    def test_the_recorder_is_loaded_by_dlopen(self):
        self.place_tls_libraries()
        for clock, flags in CLOCKS.items():
            with self.subTest(clock):
                result = self.execute(program(), "loads_recorder", LIBRARY_DIR / "libstackreel.so",
                                      " ".join(HIGH_RATES + flags))
                self.analyze("own.reel")
                self.assertWitnessed(Facts(result.stdout), kinds=["cpu"])
                self.assertEqual(self.total("probe", "emit_through"), 42)
                self.assertIn("heap_not_interposed", self.losses())

    def test_one_library_takes_the_place_of_another(self):
        def check(facts):
            self.assertGreater(facts["address_reused"], 0)
            for function in ("work_a", "work_b"):
                self.assertCpu(facts, function)
                self.assertEqual(self.total("alloc", function) >> 20, 3)
                self.assertEqual(self.total("cpu", function), sum(
                    value for (folded, _), value in self.stacks("cpu", function).items()
                    if f"same_address;plugin_run;{function}" in folded))

        self.place(plugin("a"), "a.so")
        self.place(plugin("b"), "b.so")
        self.host(program(), "same_address", check=check)

    def test_a_library_found_by_origin(self):
        self.place(program(), "app")
        self.place(plugin(), "plugins/a.so")
        self.host("./app", "by_origin", check=lambda facts: self.assertCpu(facts, "work_a"))

    def test_a_program_built_with_address_sanitizer(self):
        checked = build("hosts/processes.c", "-fsanitize=address")
        for command in ((checked,), ("env", checked)):
            self.assertWitnessed(self.measure(*command, "witness", record=HIGH_RATES))

    def test_dlerror_keeps_its_message(self):
        self.host(program(), "pending_dlerror")

    def started_as(self, *command):
        self.place(program(), "app")
        self.place(plugin("a"), "a.so")
        self.place(plugin("b"), "elsewhere/a.so")
        self.place(plugin("b"), "elsewhere/app")

        def check(facts):
            self.stackreel("analyze", "../run.reel", "-o", "../run.db", cwd=self.dir / "elsewhere")
            self.assertCpu(facts, "work_a")
            self.assertWitnessed(facts)

        self.host(*command, "changes_folder", check=check)

    def test_started_by_a_relative_path(self):
        self.started_as("./app")

    def test_started_through_the_loader(self):
        self.started_as(LOADER, "./app")

    def test_started_through_a_script(self):
        (self.dir / "script").write_text('#!/bin/sh\n./app "$@"\n')
        (self.dir / "script").chmod(0o755)
        self.started_as("./script")

    def test_started_as_a_scripts_interpreter(self):
        self.place(program(), "app")
        (self.dir / "script").write_text("#!./app changes_folder\n")
        (self.dir / "script").chmod(0o755)
        self.started_as("./script")
