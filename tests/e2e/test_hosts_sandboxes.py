"""After a program installs a seccomp filter, the recorder makes no call that the filter forbids."""

import re
import signal

from comparison import Comparison, is_counted, is_sampled, is_sampled_and_counted
from truth import build


class Sandboxes(Comparison):
    def scenario(self, name, check=is_sampled_and_counted, killed=()):
        def check_both(run):
            failed_alone = re.findall(r"(?m)^(.*): status 0x", "\n".join(run.alone.facts.behaviour))
            self.assertEqual(failed_alone, list(killed), "the C library needs more calls")
            check(run)

        self.compare(build("hosts/sandbox.c", "-lseccomp"), name, check=check_both)

    def test_every_way_of_installing_a_filter(self):
        self.scenario("ways_in")

    def test_a_filter_for_all_threads_while_one_is_preempted_in_a_tick(self):
        def check(run):
            self.assertEqual(run.losses()["processes_sandboxed"], len(run.facts.behaviour))
            self.assertNotIn("shared_memory_damaged", run.losses())

        self.scenario("starved", check=check)

    def test_filters_that_kill_trap_or_refuse(self):
        self.scenario("actions", killed=["killing_for_the_programs_own_call"])

    def test_threads_fork_and_exec_behind_a_filter(self):
        self.scenario("what_follows")

    def test_filters_that_forbid_one_call(self):
        self.scenario("one_call_banned", check=is_counted)

    def test_sampling_goes_on_after_a_filter_is_refused(self):
        self.scenario("only_asks")

    def test_the_filter_of_a_vforked_child_does_not_bind_its_parent(self):
        self.scenario("in_a_vforked_child", check=is_sampled)


class Installers(Comparison):
    def scenario(self, name):
        self.compare(build("hosts/installers.c"), name, check=lambda run: self.assertNotIn(
            "shared_memory_damaged", run.losses()))

    def test_a_clone_does_not_wait_for_a_thread_of_its_parent(self):
        self.scenario("cloning")

    def test_two_filters_for_all_threads_of_which_the_first_forbids_clocks(self):
        self.scenario("without_a_clock")


class UnseenFilters(Comparison):
    def test_a_filter_that_is_not_seen_forbids_opening(self):
        self.compare(build("hosts/unseen_filter.c"), "unseen_ban_on_opening", check=is_sampled)

    def test_only_a_filter_that_is_not_seen_is_counted_as_such(self):
        for name, count in ("unseen_ban_on_rebooting", 1), ("seen_ban_on_rebooting", None):
            run = self.run_recorded((), "auto", build("hosts/unseen_filter.c"), name)
            self.assertEqual(run.losses().get("seccomp_filter_unseen"), count)

    def test_record_says_that_it_may_be_why_a_filter_has_killed_the_command(self):
        program = build("hosts/unseen_filter.c")
        self.execute(program, "unseen_ban_on_clocks")
        result = self.stackreel("record", "--", program, "unseen_ban_on_clocks", status=-signal.SIGSYS)
        self.assertIn("killed by SIGSYS", result.stderr)
