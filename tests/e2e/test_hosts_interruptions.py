"""A program's signals interrupt exactly the calls that they would have, and nothing else does."""

import shutil

from comparison import FULL, Comparison, is_sampled
from harness import PROGRAMS
from truth import build

ROUNDS = 2000 if FULL else 100


class Interruptions(Comparison):
    def scenario(self, name):
        self.compare(build("hosts/interruptions.c"), name, ROUNDS, check=is_sampled)

    def test_a_handler_without_sa_restart_interrupts(self):
        self.scenario("handler_interrupts")

    def test_a_handler_with_sa_restart_restarts(self):
        self.scenario("handler_restarts")

    def test_a_handler_runs_under_the_mask_of_the_call_that_it_ends(self):
        self.compare(build("hosts/interruptions.c"), "handler_has_the_calls_mask", 1000, check=is_sampled)

    def test_stopped_and_continued_in_a_wait(self):
        self.scenario("stopped_and_continued")

    def test_no_eintr_or_short_read_without_a_handler(self):
        self.scenario("no_handler")

    def test_an_alarm_ends_a_read_in_python(self):
        script = shutil.copy(PROGRAMS / "hosts/read_timeout.py", self.dir)
        self.compare("/usr/bin/python3", script, 5 * ROUNDS,
                     check=lambda run: self.assertGreater(run.total("cpu"), 0))


class MaskedWaits(Comparison):
    def scenario(self, name):
        self.compare(build("hosts/masked_waits.c"), name, ROUNDS // 2, check=is_sampled)

    def test_nothing_ends_them_early(self):
        self.scenario("nothing_ends_them_early")

    def test_any_pending_signal_ends_them(self):
        self.scenario("a_pending_signal_ends_them")

    def test_their_mask_holds_every_signal_back(self):
        self.scenario("their_mask_holds_signals_back")

    def test_sigwait_and_signalfd_take_every_real_signal_and_no_other(self):
        self.scenario("only_real_signals_are_taken")


class WithATick(Comparison):
    def scenario(self, name, **counts):
        """A second tick may come at the same place, and count too."""
        command = (build("hosts/with_a_tick.c"), name)
        run = self.run_recorded((), "timer", *command)
        self.assertSameLines(self.run_alone((), *command).facts.behaviour, run.facts.behaviour)
        losses = run.losses()
        self.assertEqual({reason for reason in losses if reason.endswith("_uncertain")},
                         counts.keys())
        for reason, count in counts.items():
            self.assertIn(losses[reason], (count, count + 1))
            self.assertIn(reason, run.summary)

    def test_one_signal_has_no_order_to_lose(self):
        self.scenario("one_signal")

    def test_a_value_that_only_looks_like_eintr_is_not_counted(self):
        self.scenario("eintr_by_chance")

    def test_a_signal_that_the_tick_blocks_is_handled_before_epoll_pwait_fails(self):
        self.scenario("sigtrap_ends_epoll", interruption_uncertain=2)

    def test_two_signals_are_counted_in_each_round(self):
        self.scenario("two_signals", signal_order_uncertain=3)

    def test_the_mask_of_a_call_that_a_jump_has_left_reaches_no_later_handler(self):
        self.scenario("after_a_jump", interruption_uncertain=1)

    def test_nor_does_that_of_a_cancelled_call(self):
        self.scenario("after_cancelling", interruption_uncertain=1)

    def test_a_handler_keeps_the_threads_mask_if_its_action_cannot_be_read(self):
        self.scenario("when_actions_cannot_be_read", interruption_uncertain=1)
