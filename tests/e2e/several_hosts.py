"""Scripted logs of hosts that differ in all that a recording has, and the questions to ask of them."""

import json

from scripted import HOLD, MS, OPEN, STRETCH_OPEN, Script, ScriptedScenario

END = 1000 * MS
KINDS = ["cpu", "alloc", "inuse", "peak", "mutex", "wall"]
FILTERS = [[], ["--phase", "steady"], ["--from", "150ms", "--to", "420ms"], ["--thread", "work*"],
           ["--label", "route=cart"], ["--span", "request", "--slower-than", "p50"]]

# Whole relations, without the ids that depend on what else a database holds.
OF_RECORDING = " join recordings using (recording_id)"
SPAN = "(select name || id || '@' || start_ns from spans s where s.span_id = {})"
RELATIONS = [
    "select host, command, start_unix_ns, duration_ns, complete_from_ns, source, format, state, peak_ns"
    " from recordings",
    "select * from kinds",
    "select kind, folded, samples, round(count, 3), value from totals join stacks using (stack_id)",
    "select kind, function, self, total from function_totals",
    "select * from call_totals",
    "select host, kind, period, samples, round(count, 3), value from recording_totals" + OF_RECORDING,
    "select host, kind, time_ns, pid, tid, thread, phase, folded, count, value, raw_value, samples,"
    f" e.state, reason, idle, {SPAN.format('e.span_id')},"
    " (select group_concat(key || value) from event_labels l where l.event_id = e.event_id)"
    " from events e join stacks using (stack_id)" + OF_RECORDING,
    "select host, kind, folded, value from costs join stacks using (stack_id)" + OF_RECORDING,
    "select host, pid, size, alloc_ns, free_ns, carried, kind from memory_blocks" + OF_RECORDING,
    "select host, kind, time_ns, w.duration_ns, open from waits w" + OF_RECORDING,
    f"select host, name, start_ns, p.duration_ns, pid, id, open, between_ns, {SPAN.format('p.parent_id')}"
    " from spans p" + OF_RECORDING,
    "select host, pid, tid, thread, start_ns, l.duration_ns, open from loop_stalls l" + OF_RECORDING,
    "select host, name, start_ns, end_ns from phases" + OF_RECORDING,
    "select host, pid, p.command, parent_pid, start_ns, end_ns, title from processes p" + OF_RECORDING,
    "select host, pid, start_ns, end_ns, title from process_titles" + OF_RECORDING,
    "select host, pid, time_ns, cpu_ns, rss_bytes, threads, anonymous_bytes from process_stats" + OF_RECORDING,
    "select host, reason, count, meaning from losses" + OF_RECORDING,
    "select host, kind, recorded, expected from coverage" + OF_RECORDING,
]


def host_script(n):
    """Host 1 also has a kind, a phase, a span, a thread and a loss of its own, and a longer period."""
    script = Script().builtin_kinds(heap_interval=64 * (n + 1))
    other = script.process(200 + n, end=600 * MS, command=f"helper {n}")
    cart = script.thread(0, 101, f"worker-{n}", {"route": "cart", "shard": str(n)})
    helper = script.thread(other, 200 + n, "helper")
    script.mark(100 * MS, "warm-up")
    script.mark((300 + 10 * n) * MS, "steady")
    for i in range(8):
        start, length, serial = (100 + 80 * i) * MS, (10 + 7 * i) * (n + 1) * MS // 3, 10 * i + 1
        stack = ["CBA", "DBA", "EA"][(i + n) % 3]
        script.event("cpu", stack, start + MS, MS * (1 + n), thread=cart, stretch=serial + 1)
        script.event("cpu", "FA", start, MS, thread=helper if i < 5 else 0)
        block = script.event("alloc", stack, start + MS, 100 * (i + n + 1), thread=cart, stretch=serial)
        if i % 3:
            script.free(block, start + 130 * MS)
        script.event("mutex", "GA", start, length, thread=cart, stretch=serial)
        script.wall("blocked", "GA", start, length, "futex" if n else "read", thread=cart, stretch=serial)
        script.wall("running", stack, start + length, MS, stretch=serial + 2)
        script.stretch(serial + 1, "query", start, 2 * MS, parent=serial, thread=cart)
        script.stretch(serial, "request", start, length, id=i + 1, thread=cart)
        script.stretch(serial + 2, "request", start + length, MS, id=i + 1)
        script.usage(start, cpu=i * MS * (n + 2), anonymous=i << 12, threads=2)
    script.event("alloc", "FA", 200 * MS, 5000, thread=helper)
    script.event("block", "HA", 900 * MS, 0, flags=OPEN)
    script.stretch(100, "request", 950 * MS, 50 * MS, id=99, flags=STRETCH_OPEN)
    script.stall(400 * MS, (20 + n) * MS)
    if n == 1:
        script.kind("rows", "count").kind("holder", "nanoseconds", HOLD)
        script.event("rows", "BA", 500 * MS, 7, thread=script.thread(0, 102, "janitor"))
        script.event("holder", "CA", 500 * MS, 3 * MS)
        script.mark(800 * MS, "drain")
        script.stretch(200, "vacuum", 810 * MS, 5 * MS)
        script.loss("cpu_unsampled_ns", 3 * MS, 500 * MS, 600 * MS)
    return script


class SeveralHosts(ScriptedScenario):
    """web0.reel, web1.reel and web2.reel."""

    def setUp(self):
        super().setUp()
        for n in range(3):
            self.write_log(host_script(n), END + n * MS, name=f"web{n}.reel", host=f"web{n}")

    def make(self, output, *arguments):
        return self.stackreel("analyze", *arguments, "-o", output)

    def ask(self, source, sql, *options):
        """Sorted rows, as `query` gives them."""
        text = self.stackreel("query", source, sql, "--format", "json", *options).stdout
        return sorted(json.dumps(row) for row in json.loads(text))

    def assertSameRelations(self, source, expected, *options, relations=RELATIONS):
        for sql in relations:
            with self.subTest(sql):
                self.assertEqual(self.ask(source, sql, *options), self.ask(expected, sql))

    def assertSameSelections(self, source, expected, *options):
        for n, kind in enumerate(KINDS):
            for filter in (FILTERS[0], FILTERS[1 + n % 5], FILTERS[1 + (n + 2) % 5]):
                with self.subTest(kind=kind, filter=filter):
                    self.assertEqual(self.exported("--kind", kind, *filter, *options, source=source),
                                     self.exported("--kind", kind, *filter, source=expected))
