"""What only the emulated AArch64 machine can show. tests/matrix/aarch64.sh runs these."""

from pathlib import Path

from comparison import Comparison, is_sampled
from harness import BUILD, LINK_SHARED
from stack_scenarios import EXACT_HEAP, StackScenario
from test_real_programs import JSON_WORK, Servers
from test_unwind import Stepper
from truth import HIGH_RATES, Truth, build


class Stepping(Stepper):
    def test_frames_and_signal_frames_with_sve(self):
        self.assertIn(" sve ", Path("/proc/cpuinfo").read_text())
        self.step("gcc", "-march=armv8.2-a+sve", "-Wl,-z,lazy")

    def test_tables_that_hold_only_at_calls(self):
        self.step("clang", "-Wl,-z,lazy")  # those of clang 14


class Stacks(StackScenario):
    def test_one_build_gives_the_stacks_of_its_source(self):
        self.profile(self.build_c(link=LINK_SHARED), record=EXACT_HEAP)
        self.assertSourceStacks()


class Hosts(Comparison):
    def test_the_library_has_a_landing_pad_wherever_it_is_entered(self):
        self.compare(build("hosts/aarch64.c"), "guarded_library", check=is_sampled)

    def test_a_call_that_has_not_begun_is_not_interrupted(self):
        self.compare(build("hosts/aarch64.c"), "calls_that_never_sleep", check=is_sampled)


class RealPrograms(Servers):
    """As in test_real_programs, with less work."""

    def assertRooted(self):
        samples, share = self.total("cpu", column="samples"), self.rooted_share()
        print(f"{share:.2%} of {samples} samples are rooted ", end="", flush=True)
        self.assertGreater(samples, 200)
        self.assertGreaterEqual(share, 0.995)

    def test_python(self):
        self.measure("/usr/bin/python3", "-c", JSON_WORK, record=("-e", "cpu"))
        self.assertRooted()
        self.assertGreater(self.total("cpu", "<module>"), 0.9 * self.total("cpu"))

    def test_redis(self):
        self.redis_under_load("-e", "cpu", requests=5000)
        self.assertRooted()
        self.assertGreater(self.total("cpu", "zaddGenericCommand"), 0)


class Package(Truth):
    def test_the_deb_installs_and_records(self):
        self.assertIn("stackreel.matrix", Path("/proc/cmdline").read_text(), "this is no machine of the matrix")
        self.execute("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", self.dir, timeout=600)
        package, = self.dir.glob("stackreel_*_arm64.deb")
        self.assertIn("libsqlite3-0", self.execute("dpkg-deb", "--field", package, "Depends").stdout)
        self.execute("dpkg", "--install", package)
        self.addCleanup(self.execute, "dpkg", "--remove", "stackreel")
        self.assertTrue(Path("/usr/share/man/man1/stackreel.1.gz").is_file())
        self.execute("/usr/bin/stackreel", "record", "-o", "run.reel", *HIGH_RATES, "--",
                     build("hosts/processes.c"), "witness")
        self.execute("/usr/bin/stackreel", "analyze", "run.reel", "-o", "run.db")
        self.assertGreater(self.total("cpu", "witness"), 0)
        self.assertGreater(self.total("alloc", "witness"), 0)
