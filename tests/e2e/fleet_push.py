"""`push`: what arrives, how often, and where."""

import gzip
import os
import shutil

from busy_server import END, busy_server
from harness import ROOT, free_port
from pushing import PushScenario
from scripted import MS, Script
from several_hosts import host_script


class Push(PushScenario):
    def write_hosts(self, count=3):
        for n in range(count):
            self.write_log(host_script(n) if n else busy_server(), END, name=f"web{n}.reel", host=f"web{n}")
        return [f"web{n}.reel" for n in range(count)]

    def tags(self):
        return sorted(self.commits("host, tags.key, tags.value", "array join tags"))

    def test_hosts_push_at_once_and_each_recording_and_stack_is_stored_once(self):
        logs = self.write_hosts(4)
        for process in [self.start_push(log) for log in logs[:3] + logs[:1]]:  # they also race to create it
            self.assertEnds(process)
        self.assertHas(*logs[:3])
        for shard in (1, 2):
            self.sql("optimize table stack final", shard)
            self.sql("optimize table location final", shard)
            self.assertEqual(self.sql("select count() from event where recording_id % 2 != " + str(shard - 1), shard),
                             [(0,)])

        self.stackreel("push", logs[3], "--to", self.cluster.address(self.database, shard=2))
        self.assertHas(*logs)
        count = self.value("select count(*) from stacks", database="expected.db")
        self.assertEqual(self.sql("select count(), uniqExact(stack_id) from stack_all"), [(count, count)])
        self.assertEqual(self.sql("select uniqExact(function_id) from location_all"),
                         self.rows("select count(*) from function", database="expected.db"))
        self.assertEqual(self.commits("max(span_depth)"), [(2,)])

        before = self.row_counts()
        shutil.copy(self.dir / logs[0], self.dir / "copy.reel")
        self.assertIn("copy.reel is there already\n", self.push("copy.reel", *logs[1:]).stderr)
        self.assertIn("is there already\n", self.push("expected.db").stderr)
        self.assertEqual(self.row_counts(), before)

    def test_tags_and_the_host_can_be_changed_without_sending_events(self):
        self.write_log(host_script(0), END)
        odd = "it's a \\ \"test\"; -- {db}"
        self.assertRegex(self.push("run.reel", "--tag", "run=1", "--tag", f"note={odd}").stderr,
                         r"^Pushed run.reel: \d+ events\n")
        self.assertEqual(self.tags(), [("web1", "note", odd), ("web1", "run", "1")])
        events = self.row_counts()[0]
        self.assertIn("now has the given", self.push("run.reel", "--tag", "run=2", "--host", "canary").stderr)
        self.assertEqual(self.row_counts()[0], events)
        self.push("run.reel", "--replace")
        self.assertEqual(self.row_counts()[0], [(2 * events[0][0],)])
        self.assertEqual(self.tags(), [("canary", "note", odd), ("canary", "run", "2")])
        self.assertHas("run.reel", "--host", "canary")

    def test_every_sort_of_input_on_a_single_server(self):
        self.suffix = ""
        logs = self.write_hosts()
        self.stackreel("analyze", *logs[:2], "--tag", "run=7", "-o", "two.db")
        (self.dir / "stacks.folded").write_text("main;parse 3\nmain;emit 4\n")
        self.execute("perf", "record", "-N", "-e", "cpu-clock:u", "-g", "-o", "perf.data", "--",
                     "sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done")
        inputs = ["two.db", "stacks.folded", "perf.data", logs[2]]
        result = self.stackreel("push", *inputs, "missing.reel", "--to", self.address, status=1)
        self.assertRegex(result.stderr, "(Pushed .*\n){5}stackreel: .*missing.reel")
        self.assertHas(*inputs)
        self.assertEqual(self.tags(), [("web0", "run", "7"), ("web1", "run", "7")])
        before = self.row_counts()
        self.stackreel("push", *inputs[1:], *logs[:2], "--to", self.address)
        self.assertEqual(self.row_counts(), before)
        self.assertRefused("push", logs[0], "--to", self.address, *self.spread(), saying="created for a single server")

    def test_recordings_without_the_id_of_a_log_stay_apart(self):
        released = ROOT / "tests/compat/0.1.0/fleet.db.gz"
        (self.dir / "old.db").write_bytes(gzip.decompress(released.read_bytes()))
        (self.dir / "same.folded").write_text("main;parse 3\n")
        self.assertIn("if that log is pushed too, it counts twice", self.push("old.db").stderr)
        self.push("same.folded", "same.folded", "--host", "a")
        self.push("same.folded", "--host", "b", "--tag", "run=1")
        self.push("same.folded", "--host", "b", "--tag", "run=2")
        self.stackreel("analyze", "same.folded", "--host", "b", "--tag", "run=2", "-o", "b.db")
        before = self.row_counts()
        self.assertEqual(self.push("old.db", "b.db").stderr.count("is there already"), 3)
        self.assertEqual(self.row_counts(), before)
        self.assertCountEqual(self.commits("source, host"), [
            *self.rows("select source, host from recordings", database="old.db"),
            *(("same.folded", host) for host in "aabb")])

    def test_a_recording_of_many_batches_and_its_peak(self):
        program = self.compile(ROOT / "tests/bench/synthetic_log.c", *self.format_libraries)
        self.execute(program, "run.reel", 600_000, 9000, "mixed")
        self.push("run.reel")
        self.stackreel("analyze", "run.reel", "-o", "run.db")
        self.assertEqual(self.committed("count(), uniqExact(batch_id), sum(value), sum(time_ns)", "event"),
                         self.rows("select count(*), 2, sum(value), sum(time_ns) from events"))
        self.assertCountEqual(self.committed("kind, count(), sum(value)", "total", "and kind != '' group by kind"),
                              self.rows("select kind, count(*), sum(value) from totals group by 1"))

    def test_what_cannot_work_is_refused_with_one_message(self):
        self.write_log(Script().builtin_kinds(), MS)
        push = "push", "run.reel", "--to"
        self.assertRefused(*push, f"clickhouse://127.0.0.1:{free_port()}/x", saying="cannot connect")
        self.assertRefused(*push, "run.db", saying="clickhouse://")
        self.assertRefused(*push, self.address, "--cluster", "it's", saying="knows no cluster 'it's'")
        self.assertRefused(*push, self.address, "--cluster", "fleet", saying="name the HTTP port of each with --server")
        self.assertRefused(*push, self.address, saying="give --cluster again")
        self.push("run.reel")
        self.sql("insert into layout values (2, '')")
        self.assertRefused(*push, self.address, saying="schema version 2.* only version 1; use a newer Stackreel")

        foreign = self.cluster.new_database()
        self.cluster.sql(f"create database {foreign}")
        self.cluster.sql("create table event (x UInt8) engine = Memory", foreign)
        self.assertRefused(*push, self.cluster.address(foreign), saying="a table 'event' that is not Stackreel's")
        self.assertEqual(self.cluster.sql("show tables", foreign), [("event",)])

        password = {"STACKREEL_CLICKHOUSE_PASSWORD_FILE": os.fspath(self.cluster.password_file)}
        self.assertRefused(*push, self.cluster.address("other", user="reader"), env=password, saying="readonly")
        self.assertRefused(*push, self.cluster.address("other", user="writer"), saying="refuses the user 'writer'")
        for wrong in (["run.reel"], ["a", "b", "--follow", "--to", self.address],
                      ["run.reel", "--to", self.address, "--server", "127.0.0.1"]):
            self.assertEqual(self.stackreel("push", *wrong, status=2).stdout, "")
