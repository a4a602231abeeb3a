"""Sanitizers and valgrind find in a recorded program what they find alone, and nothing more."""

import re

from comparison import FULL, USERS, Comparison, is_counted

# The sanitizers' fixed layouts do not survive every kernel's address randomisation.
FIXED_LAYOUT = {name: (*user, "setarch", "-R") for name, user in USERS.items()}
FOUND = 66


def findings(run):
    text = re.sub(r"\b\d000000 byte\(s\) leaked", "planted-leak", run.summary)
    return re.findall(r"SUMMARY: \w+: (data race|\S+)", text)


class Sanitizers:
    compiler = None

    def expect(self, sanitizer, scenario, *expected):
        def check(run):
            self.assertEqual(findings(run.alone), list(expected), run.alone.summary)
            self.assertEqual(findings(run), list(expected), run.summary)
            if not expected:
                self.assertNotIn("Sanitizer:", run.summary)
                is_counted(run)

        program = self.dir / sanitizer
        if not program.exists():
            self.compile("hosts/checked.c", "-O1", f"-fsanitize={sanitizer}",
                         compiler=self.compiler, output=sanitizer).chmod(0o755)
        options = {f"{tool}_OPTIONS": f"exitcode={FOUND}:symbolize=0:atexit_sleep_ms=0"
                   for tool in ("ASAN", "LSAN", "TSAN")}
        self.compare("env", *(f"{name}={value}" for name, value in options.items()), program,
                     scenario, users=FIXED_LAYOUT, status=FOUND if expected else 0, check=check)

    def test_threadsanitizer_reports_nothing_false(self):
        self.expect("thread", "correct")

    def test_threadsanitizer_finds_a_race(self):
        self.expect("thread", "race", "data race")

    def test_addresssanitizer_reports_nothing_false(self):
        self.expect("address", "correct")

    def test_addresssanitizer_finds_overflows_and_leaks(self):
        self.expect("address", "overflow", "heap-buffer-overflow")
        self.expect("address", "overflow_in_a_call", "heap-buffer-overflow")
        self.expect("address", "leak", "planted-leak")

    def test_leaksanitizer_finds_a_leak_and_no_other(self):
        self.expect("leak", "leak", "planted-leak")


class Gcc(Sanitizers, Comparison):
    compiler = "gcc"


class Clang(Sanitizers, Comparison):
    compiler = "clang"

    def test_memorysanitizer_reports_nothing_as_a_filter_is_installed(self):
        program = self.compile("hosts/sandbox.c", "-fsanitize=memory", "-lseccomp", compiler="clang")
        self.compare(program, "beside_a_sleeper", users=FIXED_LAYOUT)


class Valgrind(Comparison):
    COMMAND = ("valgrind", "-q", "--vgdb=no", "--read-inline-info=no", f"--error-exitcode={FOUND}")

    def test_it_finds_the_planted_faults_and_no_others(self):
        def check(run):
            for each in (run.alone, run):
                text = re.sub(r"\d,000,000 bytes .* lost.*", "planted leak", each.summary)
                self.assertEqual(re.findall(r"(?m)^[=-]+\d+[=-]+ (\S.*)", text),
                                 ["Invalid write of size 1", "planted leak"], each.summary)
            # Its search for leaks comes after the program's own account.
            self.assertGreater(run.total("cpu") + run.losses().get("cpu_unsampled_ns", 0),
                               0.9 * run.facts["cpu"])

        program = self.compile("hosts/checked.c", "-O1")
        self.compare(*self.COMMAND, "--leak-check=full", "--show-leak-kinds=definite", program,
                     "correct_then_faulty", status=FOUND, check=check)

    def test_it_is_sent_no_signal_when_samples_from_outside_are_lost(self):
        self.measure_as(USERS["root"], "valgrind", "-q", "--tool=none",
                        self.compile("hosts/checked.c", "-O1"), "stalls_then_naps")
        self.assertIn("attach_samples_lost", self.losses())

    if FULL:
        def test_python(self):
            self.compare(*self.COMMAND, "--undef-value-errors=no", "/usr/bin/python3", "-c",
                         "print(sum(range(100000)))")
