"""What the tests of `push` share: the committed rows of a cluster, read without the product, beside
the same rows of an SQLite database."""

import contextlib
import socket
import threading
from collections import Counter

from cluster import FleetScenario
from harness import LIBRARY_DIR, STACKREEL
from scripted import ScriptedScenario

FOREVER, NO_TIME = 2**63 - 1, -2**63
OF_HOST = " join recording using (recording_id)"
SPAN_OF = ("coalesce((select name || '#' || id from spans where span_id = coalesce("
           "(select span_id from later_stretch where stretch_id = {0}), {0})), '')")

IN_SQLITE = {
    "events": "select coalesce(host, ''), kind, coalesce(pid, 0), coalesce(tid, 0), coalesce(thread, ''),"
              " coalesce(phase, ''), carried, open, coalesce(c.state, ''), coalesce(reason, ''), idle,"
              " coalesce((select group_concat(key || '=' || value) from label l"
              "           where l.label_set_id = c.label_set_id), ''),"
              f" coalesce(folded, ''), coalesce(time_ns, {NO_TIME}), raw_value, coalesce(end_ns, {FOREVER}),"
              f" coalesce(value, raw_value), coalesce(samples, 1), {SPAN_OF.format('e.stretch_id')}"
              " from event e join context c using (context_id) join stacks using (stack_id)" + OF_HOST,
    "totals": "select kind, coalesce(folded, ''), sum(samples), sum(value) from totals"
              " join stacks using (stack_id) group by 1, 2",
    "kinds": "select coalesce(host, ''), kind, period, samples, value from recording_totals" + OF_HOST,
    "spans": "select host, name, pid, id, start_ns, s.duration_ns, open from spans s" + OF_HOST,
    "stalls": "select host, tid, thread, start_ns, s.duration_ns from loop_stalls s" + OF_HOST,
    "processes": f"select host, pid, p.command, start_ns, coalesce(end_ns, {FOREVER}) from process p" + OF_HOST,
    "titles": "select host, start_ns, end_ns, title from process_titles" + OF_HOST,
    "usage": "select host, time_ns, cpu_ns from process_stats" + OF_HOST,
    "phases": "select host, name, start_ns, end_ns from phase" + OF_HOST,
    "losses": "select coalesce(host, ''), reason, count from loss" + OF_HOST,
    "accounts": "select host, kind, recorded, expected from account" + OF_HOST,
    "recordings": f"select coalesce(host, ''), state, coalesce(duration_ns, 0), coalesce(peak_ns, {NO_TIME})"
                  " from recording",
}


class PushScenario(FleetScenario, ScriptedScenario):
    maxDiff = 3000
    format_libraries = [LIBRARY_DIR / "libformat.a", LIBRARY_DIR / "libcommon.a", "-llz4", "-lz", "-lm"]
    suffix = "_all"  # of the tables that stand for all shards

    def spread(self):
        return self.cluster.spread()

    def push(self, *arguments, **options):
        return self.stackreel("push", *arguments, "--to", self.address, *self.spread(), **options)

    def start_push(self, *arguments, address=None, **options):
        """Its messages are in the file `process.errors`."""
        errors = self.dir / f"push-{len(list(self.dir.glob('push-*.err')))}.err"
        with errors.open("w") as stream:
            process = self.start(STACKREEL, "push", *arguments, "--to", address or self.address, *self.spread(),
                                 stderr=stream, **options)
        process.errors = errors
        return process

    def assertEnds(self, process):
        self.assertEqual(process.wait(timeout=120), 0, process.errors.read_text())

    def committed(self, columns, table, more=""):
        return self.sql(f"select {columns} from {table}{self.suffix} where batch_id in"
                        f" (select batch_id from {self.database}.committed_batch) {more}")

    def commits(self, columns, join="", more=""):
        """Of those that count."""
        return self.sql(f"select {columns} from recording{self.suffix} {join} where commit_id in"
                        f" (select last_commit_id from {self.database}.last_commit) {more}")

    def wait_for_commit(self, condition):
        def is_there():
            with contextlib.suppress(AssertionError):  # the tables may not exist yet
                return (1,) in self.commits(condition)
        self.wait_until(is_there, f"a commit with {condition}", timeout=120)

    def stack_texts(self):
        names = dict(self.sql(f"select location_id, function from location{self.suffix}"))
        return {stack: ";".join(names[location] for location in reversed(locations))
                for stack, locations in self.sql(f"select stack_id, locations from stack{self.suffix}")}

    def pushed_rows(self):
        """As IN_SQLITE."""
        hosts, stacks = dict(self.commits("recording_id, host")), self.stack_texts()
        spans = dict(self.committed("stretch_id, concat(name, '#', toString(id))", "stretch"))
        contexts = {row[0]: (hosts[row[1]], *row[2:]) for row in self.committed(
            "context_id, recording_id, kind, pid, tid, thread, phase, carried, open, state, reason, idle,"
            " arrayStringConcat(arrayMap((k, v) -> concat(k, '=', v), labels.key, labels.value), ',')", "context")}
        events = [(*contexts[context], stacks[stack], *rest, spans.get(stretch, ""))
                  for context, stack, stretch, *rest in self.committed(
                      "context_id, stack_id, stretch_id, time_ns, raw_value, end_ns, value, samples", "event")]
        totals = {}
        for kind, stack, *amounts in self.committed("kind, stack_id, samples, value", "total", "and kind != ''"):
            key = kind, stacks[stack]
            totals[key] = [a + b for a, b in zip(totals.get(key, [0, 0]), amounts)]

        def by_host(columns, table, more=""):
            return [(hosts[row[0]], *row[1:]) for row in self.committed(f"recording_id, {columns}", table, more)]

        def nested(name, *columns):
            return self.commits(", ".join(["host", *(f"{name}.{column}" for column in columns)]), f"array join {name}")

        return {
            "events": events,
            "totals": [(*key, *amounts) for key, amounts in totals.items()],
            "kinds": nested("kinds", "name", "period", "samples", "value"),
            "spans": by_host("name, pid, id, min(start_ns), max(start_ns + duration_ns) - min(start_ns), max(open)",
                             "stretch", "and not later group by recording_id, span_id, name, pid, id"),
            "stalls": by_host("tid, thread, start_ns, duration_ns", "stall"),
            "processes": by_host("pid, command, start_ns, end_ns", "process"),
            "titles": by_host("start_ns, end_ns, title", "title"),
            "usage": by_host("time_ns, cpu_ns", "usage"),
            "phases": nested("phases", "name", "start_ns", "end_ns"),
            "losses": nested("losses", "reason", "count"),
            "accounts": nested("accounts", "kind", "recorded", "expected"),
            "recordings": self.commits("host, state, duration_ns, peak_ns"),
        }

    def assertHas(self, *inputs, but=()):
        """The cluster has exactly what `analyze` makes of these."""
        self.stackreel("analyze", *inputs, "-o", "expected.db")
        pushed = self.pushed_rows()
        for name, sql in IN_SQLITE.items():
            if name not in but:
                ours, theirs = Counter(pushed[name]), Counter(self.rows(sql, database="expected.db"))
                self.assertEqual((sorted(ours - theirs)[:5], sorted(theirs - ours)[:5]), ([], []), name)

    def row_counts(self):
        """Of all rows, committed or not."""
        return [self.sql(f"select count() from {table}{self.suffix}") for table in ("event", "total", "recording")]


class Proxy:
    """Stands before a port of the cluster. `fate(request)` may say what becomes of a request:

    "cut"     the server gets its first half
    "mute"    the server gets all of it, and the client no answer
    "late"    the server gets it only at `release()`
    """

    def __init__(self, test, port, fate):
        self.port, self.fate, self.held = port, fate, []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"clickhouse://127.0.0.1:{self.listener.getsockname()[1]}/{test.database}"
        test.addCleanup(self.close)
        threading.Thread(target=self.accept, daemon=True).start()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self.serve, args=[self.listener.accept()[0]], daemon=True).start()

    def ask(self, request):
        """The server's whole answer, after which it hangs up."""
        with socket.create_connection(("127.0.0.1", self.port)) as server, server.makefile("rb") as answer:
            server.sendall(request)
            server.shutdown(socket.SHUT_WR)
            return answer.read()

    def serve(self, client):
        with contextlib.suppress(OSError), client, client.makefile("rb") as stream:
            head = b"".join(iter(lambda: stream.readline() or b"\r\n", b"\r\n"))
            if b"Content-Length: " not in head:
                return
            body = stream.read(int(head.split(b"Content-Length: ")[1].split()[0]))
            request = head + b"Connection: close\r\n\r\n" + body
            fate = self.fate(request)
            if fate == "late":
                self.held.append(request)
                stream.read()  # until the client gives up
            elif fate == "cut":
                self.ask(request[:len(request) - len(body) // 2 - 1])
            elif fate == "mute":
                self.ask(request)
            else:
                client.sendall(self.ask(request))

    def release(self):
        while self.held:
            self.ask(self.held.pop())
