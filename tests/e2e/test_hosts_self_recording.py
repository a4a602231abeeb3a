"""A program that records itself ends when its last thread does."""

import errno
import os

from comparison import SETTINGS, USERS, Comparison, is_sampled, link_public
from truth import AS_ROOT, build


class LastThread(Comparison):
    def scenario(self, name):
        program = build("hosts/last_thread.c", *link_public())
        for setting in SETTINGS:
            with self.subTest(str(setting)):
                run = self.run_alone(USERS[setting.user], program, name,
                                     f"--cpu-clock {setting.clock}")
                self.assertEqual(run.facts.behaviour, ["exit handlers ran"])
                run.execute(*AS_ROOT, "chown", os.geteuid(), "run.reel")
                run.analyze()
                self.assertEqual(run.value("select state from recordings"), "finished")
                is_sampled(run)

    def test_main_calls_pthread_exit_last(self):
        self.scenario("main_is_last")

    def test_main_calls_pthread_exit_first(self):
        self.scenario("worker_is_last")

    def test_recording_starts_after_main_has_ended(self):
        self.scenario("starts_after_main")

    def test_a_collector_that_fails_does_not_end_the_program(self):
        run = self.run_alone((), build("hosts/last_thread.c", *link_public()),
                             "outlives_a_full_disk", "")
        self.assertEqual(run.facts.behaviour,
                         [f"stopped with errno {errno.EFBIG}", "exit handlers ran"])
