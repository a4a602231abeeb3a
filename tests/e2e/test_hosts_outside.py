"""As root, `record` sends no signals, and still gives all that sampling by signal gives.

STACKREEL_CHILDREN lowers the number of short children (2,000) for a slow machine.
"""

import os

from comparison import TIMEOUT, Comparison, link_public
from truth import AS_ROOT, CLOCKS, MIB, MS, build

CHILDREN = int(os.environ.get("STACKREEL_CHILDREN", 2000))
IN_FUNCTION = "stack_id in (select stack_id from stack_frames where function = ?)"


class Outside(Comparison):
    def setUp(self):
        super().setUp()
        self.program = build("hosts/outside.c", *link_public())

    def record(self, *arguments, wrapper=(), record=()):
        return self.measure_as(AS_ROOT, *wrapper, self.program, *arguments, record=record,
                               timeout=TIMEOUT)

    def test_no_signal_is_sent_and_no_handler_set(self):
        alone = self.run_alone(AS_ROOT, self.program, "family", "masked")
        for flags in ((), ("--cpu-clock", "auto")):
            with self.subTest(flags=flags):
                facts = self.record("family", "masked", record=flags)
                self.assertSameLines(alone.facts.behaviour, facts.behaviour)
                self.assertWitnessed(facts)

    def test_the_other_clocks_and_lossless_do_use_signals(self):
        alone = self.run_alone(AS_ROOT, self.program, "after_exec", "masked")
        for flags in (CLOCKS["signal"], CLOCKS["timer"], ("--lossless",)):
            with self.subTest(flags):
                facts = self.record("after_exec", "masked", record=flags)
                self.assertNotEqual(alone.facts.behaviour, facts.behaviour)

    def test_the_command_does_not_inherit_the_collectors_priority(self):
        facts = self.measure_as(AS_ROOT, "sh", "-c", 'echo "fact nice $(nice)"')
        self.assertEqual(facts["nice"], os.nice(0))

    def test_samples_have_labels_and_phases(self):
        self.record("labelled")
        for function, phase, route in (("warm_up", "warm", None), ("tidy_up", "serve", None),
                                       ("serve_search", "serve", "search"),
                                       ("serve_upload", "serve", "upload"),
                                       ("serve_quick_read", "serve", "quick_read"),
                                       ("serve_quick_write", "serve", "quick_write")):
            with self.subTest(function):
                self.assertEqual(self.rows(f"""select distinct phase, l.value
                    from events left join event_labels l using (event_id)
                    where kind = 'cpu' and {IN_FUNCTION}""", function), [(phase, route)])

    def test_samples_that_wait_for_a_busy_collector_stay_whole(self):
        """The collector falls behind the library's events, and puts the samples aside."""
        facts = self.record("outruns_the_collector")
        self.assertCpu(facts, "amid_events")
        self.assertEqual(self.rooted_share("cpu", "amid_events"), 1)

    def test_the_total_is_the_kernels(self):
        facts = self.record("user_and_kernel")
        self.assertWithin(self.total("cpu"), facts["cpu"], 0.03)
        self.assertCpu(facts, "in_user_mode")
        self.assertCpu(facts, "in_the_kernel")

    def test_short_children_are_counted(self):
        for way in ("vfork", "spawn"):
            with self.subTest(way):
                facts = self.record("short_children", way, CHILDREN)
                unsampled = self.losses().get("cpu_unsampled_ns", 0)
                self.assertWithin(self.total("cpu") + unsampled, facts["cpu"], 0.1)
                self.assertGreater(self.total("cpu"), 0.6 * facts["cpu"])
                self.assertEqual(
                    self.value("select count(*) from processes where command = '/bin/true'"),
                    CHILDREN)

    def test_children_shorter_than_a_period_are_sampled_whatever_their_arguments(self):
        facts = self.record("short_children", "spawn", CHILDREN // 4, "numbered",
                            record=("--hz", 100))
        self.assertGreater(self.total("cpu"), 0.5 * facts["cpu"])

    def assertOneRowEach(self, facts):
        """Each of the family's three images has a row, which its samples and blocks share."""
        rows = self.rows("""select pid, parent_pid, command, process_id from processes
                            where command like ? order by start_ns""", f"{self.program} %")
        self.assertEqual([command.split()[1] for _, _, command, _ in rows],
                         ["family", "family", "after_exec"])
        first, child, replaced = rows
        self.assertEqual((child[1], replaced[0]), (first[0], child[0]))
        self.assertEqual(self.rows("select distinct process_id from allocations where size = ? "
                                   "order by alloc_ns", 32 * MIB), [row[3:] for row in rows])
        threads = f"select distinct pid, tid from events where kind = ? and {IN_FUNCTION}"
        self.assertEqual(len(self.rows(threads, "cpu", "witness")), 3)
        self.assertCountEqual(self.rows(threads, "cpu", "witness"),
                              self.rows(threads, "alloc", "witness"))
        self.assertWitnessed(facts)

    def test_one_row_for_each_process_image(self):
        self.assertOneRowEach(self.record("family", "masked"))
        self.assertEqual(self.value("select count(*) from processes"), 3)

    def test_one_row_for_each_process_image_in_a_pid_namespace(self):
        facts = self.record("family", "open",
                            wrapper=("unshare", "--pid", "--fork", "--mount-proc"))
        self.assertEqual(facts["first_pid"], 1)
        self.assertOneRowEach(facts)
        self.assertEqual(self.value("select count(*) from processes"), 5)

    def test_every_kind_is_in_the_one_log(self):
        facts = self.record("every_kind")
        self.assertWitnessed(facts)
        self.assertGreater(self.total("mutex", "wait_for_lock"), 100 * MS)
        self.assertEqual(self.total("orders", "every_kind"), 42)
        self.assertEqual(self.value("select count(*) from processes"), 1)
