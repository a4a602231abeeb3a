"""The host goes on whatever happens to the collector or the log, and cannot harm the collector."""

import os
import re
import resource
import signal
import stat
from pathlib import Path

from harness import STACKREEL, state_of
from truth import AS_ROOT, HIGH_RATES, MIB, Puppet, Truth, denying, public_stackreel

MORE_THAN_FITS = 6_000_000  # events, against the shared memory
SMALL_FILES = ("prlimit", f"--fsize={MIB}")  # too small for the shared memory as a file


class HostUnharmed(Truth):
    def assertGoesOn(self, puppet, events=200000):
        before = puppet.ask("emit", 0)
        self.assertEqual(puppet.ask("emit", events), before + events)
        self.assertEqual(puppet.ask("work", 4), 0)

    def test_collector_killed(self):
        for flags in ((), ("--lossless",)):
            with self.subTest(flags):
                puppet = Puppet(self, *HIGH_RATES, *flags)
                puppet.collector.kill()
                # It is not reaped, so its process id goes on existing.
                self.assertGoesOn(puppet, MORE_THAN_FITS)
                puppet.finish(-signal.SIGKILL)

    def test_collector_stopped(self):
        puppet = Puppet(self, *HIGH_RATES)
        puppet.collector.send_signal(signal.SIGSTOP)
        self.assertGoesOn(puppet, MORE_THAN_FITS)
        puppet.collector.send_signal(signal.SIGCONT)
        self.assertIn("events_dropped", puppet.finish() + self.stackreel("info", "run.reel").stdout)

    def test_a_lossless_host_stops_waiting_when_the_collector_dies(self):
        puppet = Puppet(self, *HIGH_RATES, "--lossless")
        puppet.collector.send_signal(signal.SIGSTOP)
        puppet.tell("emit", MORE_THAN_FITS)
        puppet.wait_until_held_up()
        self.assertFalse(puppet.has_answered(1.5))
        puppet.collector.kill()
        self.assertEqual(puppet.answer("emit"), MORE_THAN_FITS)
        self.assertGoesOn(puppet)

    def assertLogFailureIsSurvived(self, puppet, cause):
        self.assertGoesOn(puppet, MORE_THAN_FITS)
        messages = puppet.finish()
        self.assertRegex(messages, f"run.reel.*{cause}")
        self.assertEqual(messages.count(cause), 1, messages)

    def test_file_size_limit(self):
        puppet = Puppet(self, *HIGH_RATES, "--lossless")
        resource.prlimit(puppet.collector.pid, resource.RLIMIT_FSIZE, (MIB, MIB))
        self.assertLogFailureIsSurvived(puppet, "File too large")
        self.analyze()
        numbers = puppet.numbers()
        self.assertGreater(len(numbers), 10000)
        self.assertEqual(numbers, list(range(1, len(numbers) + 1)))

    def test_a_file_size_limit_from_the_start_is_met_with_system_v_memory(self):
        puppet = Puppet(self, wrapper=SMALL_FILES)
        puppet.ask("emit", 1000)
        (segment,) = re.findall(r"(?m) (\d+) +/SYSV", Path(f"/proc/{puppet.pid}/maps").read_text())

        def modes():
            rows = map(str.split, Path("/proc/sysvipc/shm").read_text().splitlines())
            return [mode for _, number, mode, *_ in rows if number == segment]

        # 1000 marks it to go with its last user.
        self.assertEqual(modes(), ["1600"])
        puppet.finish()
        self.assertEqual(modes(), [])
        self.analyze()
        self.assertEqual(puppet.numbers(), list(range(1, 1001)))

    def test_without_any_shared_memory_the_command_is_not_run(self):
        result = self.execute(*SMALL_FILES, *denying("shmget"), STACKREEL, "record", "--",
                              "echo", "ran", status=1)
        self.assertEqual(result.stdout, "")
        self.assertRegex(result.stderr, "cannot reserve .* shared memory: Operation not permitted")

    def test_full_disk(self):
        small_disk = ("unshare", "--map-root-user", "--mount", "sh", "-c",
                      'mount -t tmpfs -o size=1m none "$PWD" && cd "$PWD" && exec "$@"', "sh")
        puppet = Puppet(self, *HIGH_RATES, "--lossless", wrapper=small_disk)
        self.assertLogFailureIsSurvived(puppet, "No space left")

    def test_log_truncated_or_removed(self):
        for damage in (lambda path: os.truncate(path, 0), os.unlink):
            with self.subTest(damage):
                puppet = Puppet(self, *HIGH_RATES)
                puppet.ask("emit", 100000)
                damage(self.dir / "run.reel")
                self.assertGoesOn(puppet)
                self.assertRegex(puppet.finish(), "truncated|removed")

    def test_shared_memory_is_small_reserved_private_and_nameless(self):
        puppet = Puppet(self, "--max-depth", "65536",
                        wrapper=("sh", "-c", 'umask 0; exec "$@"', "sh"))
        puppet.ask("work", 64)
        shared = re.findall(r"(?m)^(\w+)-(\w+) rw-s \S+ \S+ (\d+) +(.*)$",
                            Path(f"/proc/{puppet.pid}/maps").read_text())
        shared = [mapping for mapping in shared if "perf_event" not in mapping[3]]
        self.assertLess(sum(int(end, 16) - int(start, 16) for start, end, *_ in shared), 64_000_000)

        # A running collector may close an ended child's descriptor while they are being listed.
        puppet.collector.send_signal(signal.SIGSTOP)
        self.wait_until(lambda: state_of(puppet.collector.pid) == "T", "the collector to stop")
        (memory,) = {os.stat(path) for path in Path(f"/proc/{puppet.collector.pid}/fd").iterdir()
                     if os.readlink(path).startswith("/memfd:stackreel")}
        puppet.collector.send_signal(signal.SIGCONT)
        self.assertEqual({int(mapping[2]) for mapping in shared}, {memory.st_ino})
        self.assertGreaterEqual(memory.st_blocks * 512, memory.st_size)
        self.assertEqual(stat.S_IMODE(memory.st_mode) & 0o077, 0)
        # Having no name, it goes when its last user does, however they end.
        self.assertEqual(memory.st_nlink, 0)
        puppet.finish()
        self.assertEqual(os.listdir(self.dir), ["run.reel"])

    def test_another_user_needs_the_recordings_token(self):
        record = self.start(public_stackreel(), "record", "--", "sh", "-c",
                            "env -0 > environment; echo ready; read line")
        record.stdout.readline()
        settings = dict(setting.split("=", 1) for setting in
                        (self.dir / "environment").read_text().split("\0")
                        if setting.startswith(("LD_PRELOAD=", "STACKREEL_COLLECTOR=")))
        address, token = settings["STACKREEL_COLLECTOR"].rsplit(":", 1)
        stranger = (*AS_ROOT, "setpriv", "--reuid=65533", "--regid=65533", "--clear-groups", "env",
                    f"LD_PRELOAD={settings['LD_PRELOAD']}")
        for offered, admitted in ((token, True), (f"{int(token, 16) ^ 1:x}", False)):
            maps = self.execute(*stranger, f"STACKREEL_COLLECTOR={address}:{offered}", "cat",
                                "/proc/self/maps").stdout
            self.assertEqual("memfd:stackreel" in maps, admitted)
        record.communicate("\n", timeout=30)

    def test_a_host_that_scribbles_over_the_shared_memory(self):
        for seed in range(32):
            with self.subTest(seed=seed):
                puppet = Puppet(self, "-e", "heap,mutex,block", "--heap-interval", "1")
                # Half of the runs leave events undrained for the stores to hit.
                puppet.ask("hang_thread")
                puppet.ask("work", 2)
                if seed >= 16:
                    puppet.collector.send_signal(signal.SIGSTOP)
                    puppet.ask("emit", 5000)
                    puppet.ask("leak", 100)
                puppet.tell("scribble", seed)
                if seed >= 16:
                    self.wait_until(lambda: state_of(puppet.pid) == "Z", "the program to end")
                    puppet.collector.send_signal(signal.SIGCONT)
                puppet.finish()
                self.assertNotIn("damaged", self.stackreel("info", "run.reel").stderr)
                if seed % 4 == 3:
                    self.analyze()
