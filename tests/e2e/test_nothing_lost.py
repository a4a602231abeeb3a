"""Every event is in the log once, or is counted as missing."""

import signal

from harness import LINK_SHARED
from truth import CLOCKS, HIGH_RATES, MIB, Puppet, Truth, build


def program():
    return build("truth/emit.c", *LINK_SHARED)


class NothingLost(Truth):
    def test_sigkill_at_a_thousand_random_moments(self):
        returned = self.measure(program(), "random_kills", record=HIGH_RATES).each["returned"]
        self.assertNothingDropped()
        logged = {victim: rest for victim, *rest in self.rows(
            """select value >> 32, count(*), count(distinct value), max(value & 0xffffffff),
               min(value & 0xffffffff) from events where kind = 'number' group by 1""")}
        self.assertEqual(len(returned), 1000)
        self.assertLessEqual(set(logged), set(range(1000)))
        for victim, calls in enumerate(returned):
            count, distinct, last, first = logged.get(victim, (0, 0, 0, 1))
            # The call that was cut short may have committed its event.
            self.assertIn(count, (calls, calls + 1), f"victim {victim}")
            self.assertEqual((distinct, last, first), (count, count, 1), f"victim {victim}")
        ((folded, ending),) = self.stacks("number")
        self.assertRegex(folded, "main;.*random_kills;start_child;emit_until_killed$")
        self.assertEqual(ending, "root")

    def test_a_burst_of_two_million_events_from_four_threads(self):
        self.profile(program(), "burst")
        self.assertNothingDropped()
        self.assertEqual(self.rows("""select count(*), count(distinct value), min(value), max(value)
                                      from events where kind = 'number'"""),
                         [(2000000, 2000000, 1, 2000000)])

    def overload(self, *flags):
        """Emits more than the shared memory holds while the collector is stopped."""
        puppet = Puppet(self, "-e", "none", *flags)
        puppet.collector.send_signal(signal.SIGSTOP)
        puppet.tell("emit", 5000000)
        if "--lossless" in flags:
            puppet.wait_until_held_up()
        else:
            self.assertTrue(puppet.has_answered(60), "the program waits for the collector")
        puppet.collector.send_signal(signal.SIGCONT)
        puppet.answer("emit")
        emitted = puppet.ask("emit", 1000)
        puppet.finish()
        self.analyze()
        return emitted

    def test_under_overload_recorded_and_counted_add_up(self):
        emitted = self.overload()
        self.assertEqual(self.total("number", column="samples") + self.losses()["events_dropped"],
                         emitted)

    def test_lossless_waits_instead(self):
        emitted = self.overload("--lossless")
        self.assertEqual(self.total("number", column="samples"), emitted)
        self.assertNothingDropped()

    def test_the_log_stays_within_its_size_and_says_from_when_it_is_complete(self):
        size = MIB + 12345
        puppet = Puppet(self, "--size", size, "--lossless")
        self.stackreel("mark", "run.reel", "first phase")
        for _ in range(20):
            emitted = puppet.ask("emit", 100000)
            self.assertLessEqual((self.dir / "run.reel").stat().st_size, size)
        puppet.finish()
        self.assertLessEqual((self.dir / "run.reel").stat().st_size, size)
        self.assertIn("complete", self.stackreel("info", "run.reel").stdout)
        self.assertIn("complete", self.analyze().stderr)

        first, count, phase = self.rows("""select min(raw_value >> 16), count(*), phase
            from events join recordings using (recording_id)
            where kind = 'number' and time_ns >= complete_from_ns""")[0]
        self.assertTrue(emitted / 2 < first < emitted - 10000, first)
        self.assertEqual((count, phase), (emitted - first + 1, "first phase"))


class Depth(Truth):
    def test_stacks_are_whole_up_to_the_limit_and_marked_beyond(self):
        for limit, flags in ((1024, ()), (40, ("--max-depth", 40)),
                             (65536, ("--max-depth", 65536))):
            with self.subTest(limit):
                self.profile(program(), "depths", limit - 5, limit - 4, limit, limit + 1000,
                             record=("-e", "none", *flags))
                self.assertEqual(self.rows("""select ending from events join stacks using (stack_id)
                                              order by time_ns"""), [("root",)] + 3 * [("depth",)])
                folded = self.stackreel("export", "run.db", "--kind", "number", "--format",
                                        "folded", "-o", "-").stdout
                # Below descend are depths, main, two functions of the C library and _start. Each
                # value is its event's depth, and the last two are cut to the same stack.
                self.assertCountEqual(
                    [(line.count("descend"), int(line.split()[-1]))
                     for line in folded.splitlines()],
                    [(limit - 5, limit - 5), (limit - 4, limit - 4), (limit, 2 * limit + 1000)])

    def test_every_kind_is_recorded_at_great_depth(self):
        # test_hosts_outside_limits has the clock whose first samples of such a stack are cut.
        facts = self.measure(program(), "deep_work", 60000,
                             record=("--max-depth", 65536, "--hz", 100, *CLOCKS["signal"]))
        self.assertWitnessed(facts)
        self.assertEqual(self.rows("""select distinct depth > 60000, ending from stacks
            where stack_id in (select stack_id from stack_frames where function = 'witness')"""),
                         [(1, "root")])
