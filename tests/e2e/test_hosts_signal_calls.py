"""Every way of setting a handler or a mask is honoured, for whichever signal carries the ticks."""

from comparison import Comparison, is_sampled, is_sampled_and_counted
from truth import build


class Handlers(Comparison):
    def scenario(self, name, check=is_sampled_and_counted):
        self.compare(build("hosts/handler_calls.c"), name, check=check)

    def test_every_call_that_sets_an_action(self):
        self.scenario("every_way")

    def test_a_handler_is_told_who_sent_the_signal(self):
        self.scenario("every_sender")

    def test_default_actions_and_breakpoints_still_kill(self):
        self.scenario("default_actions", check=is_sampled)


class LibrarySignals(Comparison):
    def scenario(self, name):
        self.compare(build("hosts/library_signals.c"), name, check=is_sampled_and_counted)

    def test_cancellation(self):
        self.scenario("cancellation")

    def test_timers_that_start_threads(self):
        self.scenario("timer_threads")

    def test_ids_changed_in_every_thread(self):
        self.scenario("changes_ids")


class Masks(Comparison):
    def scenario(self, name):
        def check(run):
            is_sampled_and_counted(run)
            for line in run.alone.facts.behaviour:
                self.assertNotRegex(line, "status 0x", "a case fails even alone")

        # The linker warns of siggetmask.
        self.compare(build("hosts/mask_calls.c", "-Wl,--no-warnings"), name, check=check)

    def test_every_call_that_sets_a_mask(self):
        self.scenario("calls")

    def test_jumps_and_contexts(self):
        self.scenario("jumps")

    def test_masks_in_and_after_handlers(self):
        self.scenario("handlers")

    def test_new_threads_and_programs(self):
        self.scenario("inheritance")
