"""Lock and sleep profiles against programs that time their own waits."""

import statistics

from harness import PROGRAMS
from truth import Truth, build

WAITS = ("-e", "mutex,block")


class Waits(Truth):
    def assertEachCall(self, scenario, kind):
        facts = self.measure(build("truth/wait_calls.c"), scenario, record=WAITS)
        self.assertTrue(facts)
        for function, timed in facts.each.items():
            with self.subTest(function):
                waits = self.rows("""select kind, value from events join stack_frames
                    using (stack_id) where function = ? order by time_ns""", function)
                self.assertEqual([wait[0] for wait in waits], [kind] * len(timed))
                # The program's clock is outside the recorder's, and it can be preempted in between.
                shares = [wait[1] / length for wait, length in zip(waits, timed)]
                self.assertLessEqual(max(shares), 1)
                self.assertGreater(statistics.median(shares), 0.95)
        self.assertEqual(self.rooted_share(kind), 1)

    def test_each_lock(self):
        self.assertEachCall("locks", "mutex")

    def test_each_blocking_call(self):
        self.assertEachCall("blocks", "block")

    def test_sleep_and_fortified_calls(self):
        facts = self.measure(build("truth/wait_totals.c", "-D_FORTIFY_SOURCE=2"), "other_spellings",
                             record=WAITS)
        self.assertTrue(facts)
        for function, length in facts.items():
            self.assertWithin(self.total("block", function), length, 0.05, function)

    def test_uncontended_locks_record_nothing(self):
        facts = self.measure(build("truth/wait_calls.c"), "uncontended",
                             record=("--wait-threshold", "1ns"))
        self.assertWitnessed(facts)
        self.assertEqual(self.total("mutex", column="samples"), 0)

    def test_many_short_waits_against_few_long_ones(self):
        # 32,000 waits, each kept with a chance of at least 0.3: one deviation is under 0.9%.
        facts = self.measure(build("truth/wait_totals.c"), "short_and_long", record=WAITS)
        self.assertWithin(self.total("block", "many_short"), facts["many_short"], 0.05)
        self.assertWithin(self.total("block", "many_short", "count"), facts["short_waits"], 0.05)
        self.assertLess(self.total("block", "many_short", "samples"), facts["short_waits"])
        self.assertWithin(self.total("block", "few_long"), facts["few_long"], 0.05)
        self.assertEqual(self.total("block", "few_long", "count"), 2)

    def test_a_contended_lock(self):
        facts = self.measure(build("truth/wait_totals.c"), "contention",
                             record=WAITS + ("--wait-threshold", "200us"))
        self.assertWithin(self.total("mutex", "take_turns"), facts["take_turns"], 0.05)

    def test_rust(self):
        self.execute("/usr/bin/rustc", "-O", "-g", PROGRAMS / "truth" / "contended.rs")
        facts = self.measure("./contended")
        self.assertWithin(self.total("mutex", "contended::wait_for_lock"), facts["wait_for_lock"],
                          0.05)
        self.assertEqual(self.total("alloc", "contended::make_buffer"), facts["make_buffer"])
        self.assertIn(("waiter",), self.rows("select thread from events where kind = 'mutex'"))
