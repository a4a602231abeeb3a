"""Builds and records the programs that know their own truth (see programs/truth/truth.h)."""

import atexit
import collections
import fcntl
import functools
import os
import select
import shutil
import subprocess
import tempfile
import termios
from pathlib import Path

from harness import (INCLUDE_DIR, LIBRARY_DIR, LINK_SHARED, MACHINE, PROGRAMS, ROOT, STACKREEL, Scenario,
                     state_of)
from program_cache import compile_program

MS = 1_000_000
MIB = 1 << 20

HIGH_RATES = ("--hz", "5000", "--heap-interval", "4K", "--wait-threshold", "10us")
EVERY_BLOCK = ("-e", "heap", "--heap-interval", "1", "--lossless")
CLOCKS = {clock: ("--cpu-clock", clock) for clock in ("auto", "signal", "timer")}
TESTED_CLOCKS = os.environ.get("STACKREEL_CLOCKS", " ".join(CLOCKS)).split()

IS_ROOT = os.geteuid() == 0
AS_ROOT = () if IS_ROOT else ("sudo", "-n")
AS_USER = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups") if IS_ROOT else ()

# A timer fires on the kernel's tick, and on a busy machine may miss a few, so either end of a
# stretch of work can be charged to its neighbour. More than this is counted as a loss.
EDGE_NS = 30 * MS


@functools.cache
def public_folder():
    """A folder that any user can read, for as long as this test file runs."""
    folder = Path(tempfile.mkdtemp(prefix="stackreel-programs-"))
    folder.chmod(0o755)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@functools.cache
def build(source, *flags):
    """Compiles a program once. Every function keeps a body of its own."""
    folder = Path(tempfile.mkdtemp(dir=public_folder()))
    folder.chmod(0o755)
    program = folder / Path(source).stem
    compile_program(
        ["g++" if source.endswith(".cpp") else "gcc", "-O2", "-g", "-D_GNU_SOURCE", "-pthread",
         "-fno-ipa-icf", "-fno-optimize-sibling-calls", "-Wl,-z,now", f"-I{ROOT}",
         f"-I{INCLUDE_DIR}", PROGRAMS / source, *flags], program, scratch=public_folder())
    program.chmod(0o755)
    return program


def call_named(name):
    """The system call that does the work of x86-64's of that name."""
    newer = {"epoll_wait": "epoll_pwait", "poll": "ppoll"}
    return newer.get(name, name) if MACHINE == "aarch64" else name


def denying(call, effect="refuse"):
    """A wrapper under which a system call fails, or kills its caller."""
    return (build("truth/deny.c"), call, effect)


@functools.cache
def public_stackreel():
    """A copy of the product for other users, who may not be able to reach the build."""
    command = public_folder() / "bin" / "stackreel"
    command.parent.mkdir()
    shutil.copy(STACKREEL, command)
    libraries = public_folder() / LIBRARY_DIR.name
    shutil.copytree(LIBRARY_DIR, libraries, symlinks=True, ignore=shutil.ignore_patterns("*.a"))
    subprocess.run(["chmod", "-R", "a+rX", command.parent, libraries], check=True)
    return command


def is_denied_perf_events(user):
    return subprocess.run([*user, build("truth/perf_allowed.c")], check=False).returncode != 0


class Facts(dict):
    """What a program measured: each name's sum, and in `each` its separate values."""

    def __init__(self, output):
        self.each = collections.defaultdict(list)
        self.behaviour = []
        for line in output.splitlines():
            if line.startswith("fact "):
                name, number = line.removeprefix("fact ").rsplit(" ", 1)
                self.each[name].append(int(number))
            else:
                self.behaviour.append(line)
        super().__init__({name: sum(values) for name, values in self.each.items()})


class Truth(Scenario):
    def measure(self, *command, **options):
        """Records and analyzes a command, and returns its facts."""
        return Facts(self.profile(*command, **options).stdout)

    def measure_as(self, user, *command, record=(), **options):
        """The same under AS_ROOT or AS_USER, either perhaps followed by a wrapper. What
        `record` said is left in `self.summary`."""
        self.dir.chmod(0o777)
        result = self.execute(*user, public_stackreel(), "record", "-o", "run.reel", *record, "--",
                              *command, **options)
        if not os.access(self.dir / "run.reel", os.R_OK):
            self.execute(*AS_ROOT, "chown", os.geteuid(), "run.reel")
        self.analyze()
        self.summary = result.stderr
        return Facts(result.stdout)

    def analyze(self, log="run.reel", **options):
        return self.stackreel("analyze", log, "-o", "run.db", **options)

    def total(self, kind, function=None, column="value"):
        """A kind's sum over all stacks, or over those that hold a function."""
        return self.value(
            f"""select coalesce(sum({column}), 0) from totals where kind = ?1 and (?2 is null or
                stack_id in (select stack_id from stack_frames where function = ?2))""",
            kind, function)

    def stacks(self, kind, function=None):
        """The sums by (folded stack, ending)."""
        rows = self.rows(
            """select folded, ending, sum(value) from totals join stacks using (stack_id)
               where kind = ?1 and (?2 is null or stack_id in
                   (select stack_id from stack_frames where function = ?2)) group by 1, 2""",
            kind, function)
        return {(folded, ending): value for folded, ending, value in rows}

    def rooted_share(self, kind="cpu", function=None):
        stacks = self.stacks(kind, function)
        return sum(stacks[key] for key in stacks if key[1] == "root") / sum(stacks.values())

    def assertCpu(self, facts, function, fact=None):
        stretches = facts.each[fact or function]
        margin = EDGE_NS * len(stretches) ** 0.5 + self.losses().get("cpu_between_ticks_ns", 0)
        self.assertAlmostEqual(self.total("cpu", function), sum(stretches), delta=margin,
                               msg=f"CPU in {function}")

    def assertCpuAccounted(self, facts):
        """All CPU time is either in a sample or counted as lacking one."""
        unsampled = self.losses().get("cpu_unsampled_ns", 0)
        self.assertAlmostEqual(self.total("cpu") + unsampled, facts["cpu"],
                               delta=0.03 * facts["cpu"] + EDGE_NS, msg=f"{unsampled} unsampled")

    def assertWitnessed(self, facts, kinds=("cpu", "alloc", "block")):
        """Checks the known work of witness() in truth.h."""
        if "cpu" in kinds:
            self.assertCpu(facts, "witness", "witness_cpu")
        if "alloc" in kinds:
            self.assertWithin(self.total("alloc", "witness"), facts["witness_alloc"], 0.001, "heap")
        if "block" in kinds:
            self.assertGreaterEqual(self.total("block", "witness"),
                                    5 * MS * len(facts.each["witness_block"]))
            self.assertLessEqual(self.total("block", "witness"), facts["witness_block"])

    def assertNothingDropped(self):
        self.assertNotIn("events_dropped", self.losses())

    def host(self, *command, check=None, status=0, user=None, is_crowded=False, **options):
        """Runs a command alone, then recorded at high rates with each clock. It must behave the
        same each time, and its witness must be seen. `check` gets each recording's facts.

        An ordinary user's collector cannot raise its priority, so a crowd of busy threads may
        starve it. If it says that it lost samples, it is tried again at the default rate."""
        options = dict(status=status, timeout=60, **options)
        alone = self.execute(*(user or ()), *command, **options)
        is_root = IS_ROOT if user is None else user == AS_ROOT

        def record(*flags):
            facts = (self.measure(*command, record=flags, **options) if user is None else
                     self.measure_as(user, *command, record=flags, **options))
            self.assertEqual(facts.behaviour, Facts(alone.stdout).behaviour)
            return facts

        for clock in TESTED_CLOCKS:
            with self.subTest(clock=clock):
                facts = record(*HIGH_RATES, *CLOCKS[clock])
                if is_crowded and not is_root and "attach_samples_lost" in self.losses():
                    facts = record(*HIGH_RATES, "--hz", "1000", *CLOCKS[clock])
                self.assertWitnessed(facts)
                if check:
                    check(facts)


class Puppet:
    """programs/truth/puppet.c under `stackreel record`."""

    STATUS = 7

    def __init__(self, test, *record, wrapper=()):
        self.test = test
        self.collector = test.start(*wrapper, STACKREEL, "record", "-o", "run.reel", *record, "--",
                                    build("truth/puppet.c", *LINK_SHARED))
        self.pid = self.ask("pid")

    def tell(self, verb, number=0):
        print(verb, number, file=self.collector.stdin, flush=True)

    def has_answered(self, within):
        return bool(select.select([self.collector.stdout], [], [], within)[0])

    def wait_until_held_up(self):
        """Returns once the program has read its order and sleeps without having answered."""
        def sleeps():
            unread = fcntl.ioctl(self.collector.stdin, termios.FIONREAD, bytes(4))
            return not any(unread) and state_of(self.pid) == "S"

        self.test.wait_until(sleeps, "the program to sleep", timeout=60)
        self.test.assertFalse(self.has_answered(0), "the program did not wait")

    def answer(self, verb):
        self.test.assertTrue(self.has_answered(60), f"the host hangs in {verb}")
        line = self.collector.stdout.readline()
        self.test.assertTrue(line, f"the host died in {verb}")
        return Facts(line)[verb]

    def ask(self, verb, number=0):
        self.tell(verb, number)
        return self.answer(verb)

    def finish(self, status=STATUS):
        """Lets the host end, and returns what was written to standard error."""
        _, messages = self.collector.communicate(timeout=60)
        self.test.assertEqual(self.collector.returncode, status, messages)
        return messages

    def numbers(self):
        """The serial numbers of the emitted events in run.db."""
        rows = self.test.rows("select raw_value >> 16 from events where kind = 'number' order by 1")
        return [number for (number,) in rows]
