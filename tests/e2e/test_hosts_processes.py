"""Hosts that fork, exec, drop privileges, close descriptors or end abruptly."""

import signal

from truth import AS_ROOT, HIGH_RATES, Truth, build


def program(*flags):
    return build("hosts/processes.c", *flags)


class Processes(Truth):
    def pids(self, function):
        return {pid for (pid,) in self.rows("""select distinct pid from events
            join stack_frames using (stack_id) where function = ?""", function)}

    def assertEveryChild(self, facts):
        self.assertEqual(len(self.pids("brief_child")), len(facts.each["brief_child"]))
        self.assertEqual(self.total("alloc", "brief_child"), facts["brief_child"])

    def test_fork_while_threads_allocate(self):
        self.host(program(), "fork_while_allocating", check=self.assertEveryChild)

    def test_fork_while_threads_allocate_from_other_allocators(self):
        for library in ("libjemalloc.so.2", "libtcmalloc_minimal.so.4"):
            with self.subTest(library):
                facts = self.measure(program(), "fork_while_allocating", record=HIGH_RATES,
                                     env={"LD_PRELOAD": library}, timeout=60)
                self.assertEveryChild(facts)

    def test_vfork_and_spawn(self):
        def check(facts):
            self.assertEveryChild(facts)
            self.assertEqual(self.pids("witness"), {facts["pid"]})
            self.assertNotIn("exec_not_followed", self.losses())

        self.host(program(), "spawns", check=check)

    def test_workers_that_drop_privileges(self):
        self.host(program(), "prefork", user=AS_ROOT,
                  check=lambda _: self.assertEqual(len(self.pids("witness")), 5))

    def test_exec_after_dropping_privileges_is_followed(self):
        facts = self.measure_as(AS_ROOT, program(), "exec_as_nobody", record=HIGH_RATES)
        self.assertNotIn("exec_not_followed", self.losses())
        self.assertWitnessed(facts)

    def test_a_host_that_changes_its_root(self):
        self.host(program(), "changes_root", user=AS_ROOT)

    def test_a_host_in_namespaces_of_its_own(self):
        isolated = ("unshare", "--pid", "--fork", "--mount-proc")
        self.host(*isolated, program(), "witness", user=AS_ROOT)
        # With a network of its own as well, a new program has no way to the collector.
        self.measure_as(AS_ROOT, *isolated, "--net", program(), "witness")
        self.assertEqual(self.losses().get("exec_not_followed"), 1)

    def test_a_fork_without_handlers(self):
        self.host(program(), "bare_fork", check=self.assertEveryChild)

    def test_a_daemon(self):
        self.host(program(), "daemonize", status=3)

    def test_exec_with_an_empty_environment(self):
        self.host(program(), "exec_chain", 30, check=lambda _: self.assertEqual(
            self.value("select count(*) from processes"), 31))

    def test_exec_hands_on_the_hosts_signal_state(self):
        self.host(program(), "exec_other", program())

    def test_exec_of_a_program_that_cannot_be_followed(self):
        self.host(program(), "exec_other", program("-static"),
                  check=lambda _: self.assertEqual(self.losses().get("exec_not_followed"), 12))

    def test_closing_every_descriptor(self):
        self.host(program(), "closes_descriptors")

    def test_abrupt_endings(self):
        for ending, status in (("_exit", 9), ("abort", -signal.SIGABRT), ("fault", -signal.SIGSEGV),
                               ("breakpoint", -signal.SIGTRAP),
                               (int(signal.SIGKILL), -signal.SIGKILL),
                               (int(signal.SIGPROF), -signal.SIGPROF)):
            with self.subTest(ending):
                self.host(program(), "ends_by", ending, status=status)
