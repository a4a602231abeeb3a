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


class CrowdedHandlers(Comparison):
    def scenario(self, *arguments, **options):
        self.compare(build("hosts/crowded_handlers.c"), *arguments, check=is_sampled, **options)

    def test_a_handler_that_fills_its_signal_stack(self):
        self.scenario("a_full_signal_stack")
        self.scenario("a_full_signal_stack", "with SA_NODEFER")

    def test_sigtrap_is_handled_while_another_thread_changes_an_action(self):
        self.scenario("actions_change_in_two_threads")

    def test_a_signal_that_has_arrived_keeps_its_handler(self):
        self.scenario("replaced_on_arrival")

    def test_an_action_that_is_copied_to_another_signal(self):
        self.scenario("copied_by_raw_calls")

    def test_more_handlers_than_the_recorder_has_relays(self):
        self.scenario("a_thousand_handlers")

    def test_signals_that_come_in_a_tick_on_the_programs_signal_stack(self):
        self.scenario("alarms_on_a_signal_stack")

    def test_a_jump_from_a_small_signal_stack_leaves_nothing_blocked(self):
        self.scenario("cancelled_after_a_jump")

    def test_an_exception_from_a_small_signal_stack_leaves_nothing_blocked(self):
        def check(run):
            is_sampled(run)
            [(folded, _)] = run.stacks("alloc", "allocate")
            self.assertRegex(folded, "fault_and_recover;throw_fault;allocate$")

        self.compare(build("hosts/throwing_handler.cpp", "-fnon-call-exceptions"),
                     "cancelled_after_an_exception", check=check)

    def test_a_handler_that_was_set_past_the_interposers(self):
        self.scenario("an_unseen_handler_jumps")

    def test_another_library_that_interposes_sigaction(self):
        library = build("hosts/chains_handlers.c", "-shared", "-fPIC")
        self.scenario("behind_another_interposer", env={"LD_PRELOAD": str(library)})

    def test_sigtrap_changes_hands_while_ticks_are_sent(self):
        self.scenario("sigtrap_comes_and_goes")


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
