"""Hosts that a sampling signal could disturb, or that could keep it from arriving."""

from truth import AS_USER, MS, Truth, build


class Signals(Truth):
    def scenario(self, name, **options):
        self.host(build("hosts/signals.c"), name, **options)

    def test_no_new_eintr(self):
        self.scenario("no_retry")

    def test_no_new_eintr_for_an_ordinary_user(self):
        self.scenario("no_retry", user=AS_USER)

    def test_errno_is_left_alone(self):
        self.scenario("errno_stays")

    def test_sigwait_and_signalfd_get_only_the_hosts_signals(self):
        self.scenario("waits_for_sigterm")

    def test_all_signals_blocked(self):
        self.scenario("blocks_everything")

    def test_time_behind_a_mask_that_cannot_be_seen_is_counted(self):
        self.scenario("blocks_directly", check=self.assertCpuAccounted)

    def test_handlers_for_the_sampling_signals(self):
        self.scenario("own_handlers")

    def test_a_blocked_sampling_signal_of_the_hosts_stays_pending(self):
        self.scenario("own_signal_while_blocked")

    def test_the_host_runs_a_profiling_timer_of_its_own(self):
        # The recorder's own ticks would make twenty within 100 ms.
        self.scenario("own_profiler",
                      check=lambda facts: self.assertGreater(facts["cpu_for_20_ticks"], 100 * MS))

    def test_every_signal_ignored_then_reset(self):
        self.scenario("resets_every_signal")

    def test_a_wait_left_by_longjmp_does_not_run_on(self):
        self.scenario("jumps_out_of_waits", check=lambda facts: self.assertLess(
            self.total("block", "sleep_until_alarm"), facts["sleep_until_alarm"] + 250 * MS))

    def test_stacks_pass_through_a_signal_frame(self):
        def check(_):
            for kind in ("cpu", "alloc", "block"):
                self.assertEqual(self.rooted_share(kind, "witness"), 1)
                for folded, _ in self.stacks(kind, "witness"):
                    self.assertRegex(folded, "main;.*works_in_handler;.*work_in_handler;witness")

        self.scenario("works_in_handler", check=check)
