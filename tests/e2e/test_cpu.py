"""CPU time against the kernel's own account."""

import math
import re

from harness import PERF_LEVEL
from truth import AS_ROOT, AS_USER, CLOCKS, Truth, build, denying, is_denied_perf_events

ONLY_CPU = ("-e", "cpu")
USERS = {"root": AS_ROOT, "ordinary": AS_USER}


class CpuTime(Truth):
    def each_setting(self, scenario, check):
        denied = (*AS_USER, *denying("perf_event_open"))
        settings = {name: (user, ()) for name, user in USERS.items()}
        settings.update(denied=(denied, ()), timer=(AS_USER, CLOCKS["timer"]))
        for name, (user, flags) in settings.items():
            with self.subTest(name):
                facts = self.measure_as(user, build("truth/cpu.c"), scenario,
                                        record=ONLY_CPU + flags)
                self.assertWithin(self.total("cpu"), facts["cpu"], 0.03)
                self.assertGreaterEqual(self.rooted_share(), 0.99)
                check(facts)

    def rate(self):
        return self.total("cpu", column="samples") / self.total("cpu") * 1e9

    def test_user_bound(self):
        def check(facts):
            self.assertCpu(facts, "three_quarters")
            self.assertCpu(facts, "one_quarter")

        self.each_setting("user_bound", check)

    def test_system_time_goes_to_the_call_that_spent_it(self):
        def check(facts):
            for function in ("long_calls", "short_calls", "one_quarter"):
                self.assertCpu(facts, function)
            in_read = self.value("""select sum(value) from totals join stacks using (stack_id)
                                    where kind = 'cpu' and leaf = 'read'""")
            self.assertWithin(in_read, facts["long_calls"] + facts["short_calls"], 0.1)

        self.each_setting("syscall_bound", check)

    def test_system_time_between_stretches_of_user_time(self):
        # 500 ticks at the least give a share to within 0.023, and the margin is five times that.
        for name, user in USERS.items():
            with self.subTest(name):
                facts = self.measure_as(user, build("truth/cpu.c"), "interleaved", record=ONLY_CPU)
                truth = facts["read_zeros"] / (facts["read_zeros"] + facts["compute"])
                self.assertAlmostEqual(self.total("cpu", "read_zeros") / self.total("cpu"), truth,
                                       delta=0.115)

    def test_threads_that_wake_in_step_with_the_samples(self):
        # The margin is what docs/cpu.md allows 10,000 samples, and a little for being late.
        facts = self.measure_as(AS_ROOT, build("truth/cpu.c"), "beside_nappers",
                                record=(*ONLY_CPU, "--hz", 5000))
        self.assertWithin(self.total("cpu", "preempted"), facts["preempted"], 0.06)
        self.assertWithin(self.total("cpu"), facts["cpu"], 0.06)

    def test_work_between_the_schedulers_ticks_is_counted(self):
        facts = self.measure_as(AS_USER, build("truth/cpu.c"), "between_ticks",
                                record=ONLY_CPU + CLOCKS["timer"])
        self.assertCpuAccounted(facts)
        self.assertWithin(self.losses()["cpu_between_ticks_ns"], facts["in_bursts"], 0.5)
        self.assertIn("cpu_between_ticks_ns", self.summary)

    def test_a_call_that_lasts_many_ticks_is_not_between_them(self):
        facts = self.measure_as(AS_USER, build("truth/cpu.c"), "one_call",
                                record=ONLY_CPU + CLOCKS["timer"])
        self.assertLess(self.losses().get("cpu_between_ticks_ns", 0), facts["one_call"] / 2)
        self.assertCpu(facts, "one_call")

    def assertRates(self, user, most):
        for hz in (50, 1000, 4000):
            with self.subTest(user=user, hz=hz):
                flags = () if hz == 1000 else ("--hz", hz)
                self.measure_as(user, build("truth/cpu.c"), "user_bound", record=ONLY_CPU + flags)
                self.assertGreater(self.rate(), 0.85 * min(hz, most))
                self.assertLess(self.rate(), 1.5 * hz)

    def test_the_rate_asked_for_is_reached_with_perf_events(self):
        for name, user in USERS.items():
            is_denied = is_denied_perf_events(user)
            if is_denied and name == "ordinary" and PERF_LEVEL > 2:
                self.assertRates(user, most=100)
                self.assertIn("perf_event_paranoid", self.summary)
                continue
            self.assertFalse(is_denied, f"this test needs perf events as the {name} "
                             "user: Linux 5.19, and no sandbox that denies them")
            self.assertRates(user, most=math.inf)

    def test_without_perf_events_the_kernels_tick_rate_is_reached(self):
        self.assertRates((*AS_USER, *denying("perf_event_open")), most=100)  # no kernel's is lower

    def test_a_low_rate_is_reported_with_its_cause(self):
        for wrapper, flags, cause in (((), CLOCKS["timer"], "timers fire only"),
                                      (denying("perf_event_open"), (), "denied"),
                                      (denying("perf_event_open", "kill"), (), "denied")):
            with self.subTest(wrapper=wrapper):
                facts = self.measure_as(wrapper, build("hosts/signals.c"), "resets_every_signal",
                                        record=("--hz", 5000, *flags))
                self.assertWitnessed(facts)
                self.assertWithin(int(re.search(r"at (\d+) Hz", self.summary)[1]),
                                  self.rate(), 0.01)
                self.assertIn(cause, self.summary)

    def test_threads_fork_and_exec_share_one_log(self):
        def pids(function):
            return self.rows("""select distinct pid from events join stack_frames using (stack_id)
                                where function = ?""", function)

        def check(facts):
            for function, pid in (("in_thread", "parent_pid"), ("in_child", "forked_pid"),
                                  ("before_exec", "replaced_pid"), ("after_exec", "replaced_pid")):
                self.assertCpu(facts, function)
                self.assertEqual(pids(function), [(facts[pid],)])
            self.assertEqual(self.value("""select count(distinct tid) from events
                join stack_frames using (stack_id) where function = 'in_thread'"""), 2)
            commands = self.rows("select command from processes where pid = ?",
                                 facts["replaced_pid"])
            self.assertCountEqual([command.split()[-1] for (command,) in commands],
                                  ["family", "after_exec"])

        self.each_setting("family", check)
