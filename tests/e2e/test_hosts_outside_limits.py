"""Where the kernel's samples fall short, root's recording falls back on signals, or says so."""

import shutil

from comparison import TIMEOUT, Comparison, link_public
from truth import AS_ROOT, EDGE_NS, MIB, build

IN_NAMESPACE = ("unshare", "--pid", "--fork", "--mount-proc")
WITHOUT_PROC = ("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh")


class HardToCopy(Comparison):
    def setUp(self):
        super().setUp()
        self.program = build("hosts/hard_to_copy.c", *link_public())

    def record(self, *arguments, wrapper=(), record=()):
        return self.measure_as(AS_ROOT, *wrapper, self.program, *arguments, record=record,
                               timeout=TIMEOUT)

    def assertDeepStacks(self, facts, is_right):
        """A thread's first samples may be cut short, if they say so. No later one may be."""
        for function in ("on_arrival", "after_a_while"):
            self.assertCpu(facts, function)
        self.assertWithin(self.total("cpu"), facts["cpu"], 0.03)
        for folded, ending in self.stacks("cpu", "after_a_while"):
            self.assertTrue(is_right(folded.split(";"), ending), f"{ending}: {folded[:200]}")
        for folded, ending in self.stacks("cpu", "on_arrival"):
            if not is_right(folded.split(";"), ending):
                self.assertEqual(ending, "unwind")
                self.assertIn("attach_stack_too_large", self.losses())

    def test_no_thread_moves_to_ticks_behind_a_filter_that_is_not_seen(self):
        self.measure_as(AS_ROOT, build("hosts/unseen_filter.c"), "unseen_ban_on_timers")
        self.assertIn("seccomp_filter_unseen", self.losses())
        self.assertIn("attach_stack_too_large", self.losses())

    def test_no_thread_returns_to_ticks_behind_a_filter_that_is_not_seen(self):
        facts = self.measure_as(AS_ROOT, build("hosts/unseen_filter.c"), "unseen_ban_over_ticks")
        self.assertTrue(facts["had_ticks"])
        self.assertIn("seccomp_filter_unseen", self.losses())
        self.assertIn("cpu_unsampled_ns", self.losses())

    def test_stacks_that_the_kernel_does_not_copy_are_whole(self):
        for scenario, levels, frame_size in (("deep", 900, 1024), ("deep", 3, MIB),
                                             ("untouched_page", 1, 16384),
                                             ("on_a_signal_stack", 1, 0)):
            with self.subTest(scenario, levels=levels):
                self.assertDeepStacks(
                    self.record(scenario, levels, frame_size),
                    lambda names, ending: (ending, names.count("descend")) == ("root", levels))

    def test_large_stacks_are_whole_without_proc(self):
        self.assertDeepStacks(self.record("deep", 900, 1024, wrapper=WITHOUT_PROC),
                              lambda names, ending: ending == "root")

    def test_large_stacks_are_cut_at_the_depth_asked_for(self):
        self.assertDeepStacks(self.record("deep", 900, 1024, record=("--max-depth", 300)),
                              lambda names, ending: ending == "depth" and len(names) >= 300)

    def test_later_threads_of_such_a_program_are_whole_from_their_start(self):
        self.record("brief_large_threads")
        self.assertWithin(self.total("cpu", "late_thread"), 160e6, 0.25)

    def test_short_threads_are_counted_once_and_keep_their_labels(self):
        for wrapper in ((), IN_NAMESPACE):
            with self.subTest(wrapper):
                facts = self.record("brief_labelled_threads", wrapper=wrapper)
                self.assertCpuAccounted(facts)
                labelled = self.value("""select sum(e.value) from events e join event_labels l
                                         using (event_id) where kind = 'cpu' and l.value = 'brief'""")
                self.assertGreater(labelled, 0.9 * self.total("cpu", "serve_briefly"))
                self.assertGreater(labelled, facts["cpu"] / 2)

    def test_the_time_of_one_command_is_not_charged_to_another(self):
        script = 'for i in $(seq 20); do for work in quick quick quick slow; do $0 $work; done; done'
        facts = self.record(wrapper=("sh", "-c", script), record=("--hz", 100))
        self.assertLess(self.total("cpu", "slow"), 1.25 * facts["slow"] + EDGE_NS)
        self.assertGreater(self.total("cpu"), 0.9 * (facts["slow"] + facts["quick"]))

    def test_labels_that_change_all_the_time(self):
        facts = self.record("label_churn")
        self.assertNothingDropped()
        self.assertCpuAccounted(facts)
        self.assertEqual(self.rows("""select distinct l.value from events
            left join event_labels l using (event_id) join stack_frames using (stack_id)
            where kind = 'cpu' and function = 'after_the_churn'"""), [("last",)])

    def test_a_program_that_its_user_may_not_read(self):
        """The kernel ends perf events at its exec, also for the program that comes after it."""
        unreadable = self.program.with_name("unreadable")
        shutil.copy(self.program, unreadable)
        unreadable.chmod(0o711)
        facts = self.measure_as(AS_ROOT, "setpriv", "--reuid=1000000000", "env", unreadable,
                                "then_exec", self.program)
        self.assertAlmostEqual(self.total("cpu"), facts["witness_cpu"], delta=2 * EDGE_NS)


class Stalls(Comparison):
    def record(self, *arguments, wrapper=()):
        return self.measure_as(AS_ROOT, *wrapper, build("hosts/stalls.c"), *arguments,
                               timeout=TIMEOUT)

    def test_samples_are_lost_to_a_stalled_collector_only_once(self):
        facts = self.record("stalls_the_collector")
        self.assertIn("attach_samples_lost", self.losses())
        self.assertCpu(facts, "after_a_while")

    def test_a_wait_ends_although_the_first_tick_comes_in_its_handler(self):
        self.assertEqual(self.record("stalls_in_a_handler")["was_invited"], 1)

    def test_a_fiber_without_room_survives_the_change_to_ticks(self):
        facts = self.record("stalls_in_a_fiber", 0)
        self.assertEqual(facts["was_invited"], 1)
        self.assertCpu(facts, "witness", "witness_cpu")

    def test_a_fiber_is_not_invited_when_the_recorder_is_short_of_memory(self):
        for threads in (20, 600):
            with self.subTest(threads=threads):
                facts = self.record("stalls_in_a_fiber", threads,
                                    wrapper=("prlimit", f"--as={128 * MIB}"))
                self.assertIn("attach_samples_lost", self.losses())
                self.assertEqual(facts["was_invited"], 0)


class Namespaces(Comparison):
    def setUp(self):
        super().setUp()
        self.program = build("hosts/namespaces.c")

    def test_what_cannot_sample_itself_in_a_pid_namespace_is_sampled_once(self):
        static = build("hosts/limits.c", "-static")
        for command in ((*IN_NAMESPACE, static, "witness_among_threads"),
                        (*IN_NAMESPACE, *WITHOUT_PROC, self.program, "witness_after_short_threads"),
                        (self.program, "clones_a_namespace")):
            with self.subTest(command):
                facts = self.measure_as(AS_ROOT, *command, timeout=TIMEOUT)
                self.assertCpu(facts, "witness", "witness_cpu")

    def test_a_namespace_without_proc_is_sampled_once_by_a_recorder_whose_pid_is_1(self):
        facts = self.measure_as((*AS_ROOT, *IN_NAMESPACE), *IN_NAMESPACE, *WITHOUT_PROC,
                                self.program, "witness_after_short_threads", timeout=TIMEOUT)
        self.assertCpu(facts, "witness", "witness_cpu")
