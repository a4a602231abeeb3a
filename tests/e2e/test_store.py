"""From a log to SQL and filtered totals, against answers worked out by hand or by brute force."""

import json
import math
import random
import sqlite3
from collections import Counter, namedtuple

from scripted import CARRIED, MS, OPEN, Script, ScriptedScenario, folded


class Relations(ScriptedScenario):
    def test_every_relation_answers_in_the_stock_shell(self):
        script = Script(end=90).builtin_kinds().kind("request", "requests")
        worker = script.thread(0, 101, "worker", {"route": "/a"})
        script.mark(15, "steady")
        script.event("cpu", "ab", 10, 7)
        script.event("request", "aB", 20, -3, worker)
        script.free(script.event("alloc", "ab", 30, 64), 40)
        script.add("loss", b"events_dropped".hex(), 5)
        self.analyze(script, 100)
        expected = {
            "event_id, recording_id, kind, time_ns, pid, tid, thread, phase, stack_id, count, value,"
            " raw_value from events":
                "1|1|cpu|10|100|100|main||1|1.0|7|7 2|1|request|20|100|101|worker|steady|2|1.0|-3|-3"
                " 3|1|alloc|30|100|100|main|steady|1|1.0|64|64",
            "event_id, key, value from event_labels": "2|route|/a",
            "kind, stack_id, samples, count, value from totals":
                "alloc|1|1|1.0|64 cpu|1|1|1.0|7 peak|1|1|1.0|64 request|2|1|1.0|-3",
            "stack_id, depth, leaf, folded, ending from stacks":
                "1|2|fn_b|fn_a;fn_b|root 2|2|fn_b|fn_a;fn_b|root",
            "stack_id, position, function, file like '%/scripted_log.c', line > 0, module, inlined"
            " from stack_frames where stack_id = 1":
                "1|0|fn_b|1|1|scripted_log|0 1|1|fn_a|1|1|scripted_log|0",
            "kind, function, self, total from function_totals where kind = 'cpu'":
                "cpu|fn_a|0|7 cpu|fn_b|7|7",
            "recording_id, pid, stack_id, size, count, value, alloc_ns, free_ns from allocations":
                "1|100|1|64|1.0|64|30|40",
            "recording_id, host, command, start_unix_ns, duration_ns, complete_from_ns"
            " from recordings": "1|web1|scripted|1700000000000000000|100|0",
            "recording_id, name, start_ns, end_ns from phases": "1|steady|15|100",
            "kind, unit from kinds":
                "alloc|bytes block|nanoseconds cpu|nanoseconds inuse|bytes mutex|nanoseconds"
                " peak|bytes request|requests",
            "recording_id, pid, command from processes": "1|100|server",
            "module, build_id is not null, debug_info from modules": "scripted_log|1|dwarf",
            "recording_id, reason, count from losses": "1|events_dropped|5",
            "* from pragma_application_id, pragma_user_version": f"{0x5265656C}|1",
            "* from pragma_integrity_check": "ok",
        }
        for query, rows in expected.items():
            answer = self.execute("sqlite3", "run.db", f"select {query}").stdout
            self.assertEqual(sorted(answer.split()), rows.split(), query)

    def test_frames_agree_from_either_end_at_any_depth(self):
        generator = random.Random(1)
        stacks = ["a" + "".join(generator.choices("abcd", k=generator.randrange(12)))
                  for _ in range(300)]
        stacks += ["ab" * 64, "ab" * 64 + "e", "ab" * 500 + "e", "c" * 20000 + "e"]
        script = Script().builtin_kinds()
        for time, stack in enumerate(stacks):
            script.event("cpu", stack, time, 1)
        script.event("cpu", "ab", 999, 5, skip=9)
        self.analyze(script, 1000)
        self.assertEqual(self.totals("cpu"), {**Counter(map(folded, stacks)), "": 5})
        frames = {(stack, position, function)
                  for stack, text in self.rows("select stack_id, folded from stacks where depth")
                  for position, function in enumerate(reversed(text.split(";")))}
        query = "select stack_id, position, function from stack_frames"
        self.assertCountEqual(self.rows(query), frames)
        for function in ("fn_b", "fn_e"):
            self.assertCountEqual(self.rows(f"{query} where function = ?", function),
                                  [frame for frame in frames if frame[2] == function])
        self.assertCountEqual(
            self.rows("select function, self, total from function_totals"),
            [(f"fn_{letter}", sum(stack[-1] == letter for stack in stacks),
              sum(letter in stack for stack in stacks)) for letter in "abcde"])
        calls = Counter(call for stack in stacks for call in set(zip(stack, stack[1:])))
        self.assertCountEqual(self.rows("select caller, callee, total from call_totals"),
                              [(folded(a), folded(b), total) for (a, b), total in calls.items()])
        self.assertEqual(self.exported()["[empty]"], 5)

    def test_natural_joins_are_not_quadratic(self):
        generator = random.Random(4)
        script = Script().builtin_kinds()
        script.thread(0, 101, "worker", {"route": "/a"})
        for time in range(2000):
            stack = "".join(generator.choices("abcdefgh", k=8))
            script.event(generator.choice(script.kinds), stack, time, 1, 1)
        self.analyze(script, 3000)
        connection = sqlite3.connect(self.dir / "run.db")
        self.addCleanup(connection.close)
        joins = [f"stack_frames f using (stack_id) where {condition}" for condition in (
            "1", "position = 0", "function = 'fn_a'", "function like '%a'", "module like 's%'",
            "position = 0 and function = 'fn_a'", "position < 3 and not inlined and line > 1",
            "function in ('fn_a', 'fn_b') and file like '%.c' and position = 1")]
        joins += ["stacks using (stack_id) where leaf = 'fn_a'",
                  "stacks using (stack_id) where folded like '%a' and ending = 'root'",
                  "stack_frames f using (stack_id) join stack_frames c on c.stack_id = f.stack_id"
                  " and c.position = f.position + 1 where f.function = 'fn_a' and c.function = 'fn_b'",
                  "stack_frames f using (stack_id) join stack_frames c using (stack_id)"
                  " where f.position = 0 and c.position = 1"]
        for source in ("events", "events join event_labels using (event_id)", "allocations", "waits",
                       "costs", "totals"):
            for join in joins:
                for more in ("", " and count > 0" + " and kind = 'mutex'" * (source != "allocations")):
                    with self.subTest(source=source, join=join + more):
                        # A scan within a scan would take millions of SQLite's steps.
                        connection.set_progress_handler(lambda: True, 1_500_000)
                        query = f"select total(count) from {source} join {join}{more}"
                        self.assertGreater(connection.execute(query).fetchone()[0], 0)

    def test_each_sample_is_weighted_before_any_sum(self):
        script = Script().builtin_kinds(heap_interval=4096, wait_threshold=1000)
        sizes = (16, 4096, 1 << 20)
        for time, size in enumerate(sizes):
            script.event("alloc", "a", time, size)
        script.event("mutex", "a", 10, 250)
        script.event("mutex", "a", 500, 4000)
        self.analyze(script, 5000)
        counts = [1 / (1 - math.exp(-size / 4096)) for size in sizes]
        query = "select samples, count, value from totals where kind = ?"
        for kind in ("alloc", "inuse", "peak"):
            samples, count, value = self.rows(query, kind)[0]
            self.assertEqual((samples, value), (3, sum(round(c * s) for c, s in zip(counts, sizes))))
            self.assertAlmostEqual(count, sum(counts))
        self.assertEqual(self.rows(query, "mutex"), [(2, 5, 5000)])

    def test_a_wait_is_split_at_phases_and_counted_once(self):
        script = Script().builtin_kinds(wait_threshold=100)
        for time, name in ((1000, "one"), (2000, "two"), (3000, "three")):
            script.mark(time, name)
        script.event("mutex", "b", 1990, 30)
        script.event("block", "a", 500, 2000)
        script.event("block", "c", 3000, 1000, flags=OPEN)
        self.analyze(script, 4000)
        self.assertEqual(
            self.rows("select kind, phase, time_ns, round(count, 2), value from events order by 1, 3"),
            [("block", None, 500, 1, 500), ("block", "one", 1000, 0, 1000),
             ("block", "two", 2000, 0, 500), ("block", "three", 3000, 1, 1000),
             ("mutex", "one", 1990, 3.33, 33), ("mutex", "two", 2000, 0, 67)])
        self.assertEqual(self.rows("select time_ns, duration_ns, open from waits order by 1"),
                         [(500, 2000, 0), (1990, 30, 0), (3000, 1000, 1)])
        self.assertEqual(self.rows("select kind, sum(samples) from totals group by 1"),
                         [("block", 2), ("mutex", 1)])

    def test_a_process_leaves_the_peak_but_not_inuse_when_it_ends(self):
        script = Script().builtin_kinds()
        child = script.thread(script.process(200, end=25), 200, "child")
        script.event("alloc", "a", 10, 100)
        script.event("alloc", "b", 20, 500, child)
        script.free(script.event("alloc", "c", 30, 400), 40)
        self.analyze(script, 50)
        self.assertEqual(self.totals("peak"), {"fn_a": 100, "fn_b": 500})
        self.assertEqual(self.totals("inuse"), {"fn_a": 100, "fn_b": 500})
        self.assertEqual(self.exported("-k", "peak", "--from", "26ns"), {"fn_a": 100, "fn_c": 400})
        self.assertEqual(self.exported("-k", "inuse", "--from", "26ns"), {"fn_a": 100})

    def test_a_wrapped_log_keeps_carried_blocks_out_of_alloc_and_says_so(self):
        script = Script().builtin_kinds()
        generator = random.Random(2)
        leak = script.event("alloc", "a", 1, 1000)
        for time in range(2, 40000):
            script.event("cpu", "b", time * MS, generator.randrange(1 << 40))
        script.add("event", 1, 0, "a", 1, 1000, leak, CARRIED, 0)
        script.free(script.event("alloc", "c", 40000 * MS, 50), 40001 * MS)
        result = self.analyze(script, 40002 * MS, size=64 << 10)
        self.assertEqual(self.totals("alloc"), {"fn_c": 50})
        self.assertEqual(self.value("select sum(value) from events where kind = 'alloc'"), 50)
        self.assertEqual(self.exported("-k", "alloc", "--pid", 100), {"fn_c": 50})
        self.assertEqual(self.totals("inuse"), {"fn_a": 1000})
        self.assertEqual(self.totals("peak"), {"fn_a": 1000, "fn_c": 50})
        start = self.value("select complete_from_ns from recordings")
        self.assertGreater(start, 10000 * MS)
        for said in (result, self.stackreel("info", "run.reel"), self.stackreel("top", "run.db")):
            self.assertIn(f"wrapped: its data is complete from {start / 1e9:.1f} s", said.stderr)

    def test_a_fleet_shares_stacks_and_keeps_its_hosts_apart(self):
        for host, size in (("web1", 100), ("web2", 300)):
            script = Script().builtin_kinds()
            script.mark(size, "steady")
            script.event("cpu", "ab", 200, size)
            script.free(script.event("alloc", "ac", size, size), size + 1)
            self.write_log(script, 1000, name=f"{host}.reel", host=host)
        self.stackreel("analyze", "web1.reel", "web2.reel")
        self.assertEqual(self.rows("select kind, samples, value from totals order by 1"),
                         [("alloc", 2, 400), ("cpu", 2, 400), ("peak", 2, 400)])
        self.assertEqual(self.value("select count(*) from modules"), 1)
        self.assertEqual(self.exported("--phase", "steady"), {folded("ab"): 100})
        hosts = json.loads(self.stackreel("query", "run.db", "by-host", "--format", "json").stdout)
        self.assertEqual([(row["host"], row["percent"]) for row in hosts],
                         [("web2", 75), ("web1", 25)])
        self.assertRefused("analyze", "web1.reel", "./web1.reel", saying="are the same recording")

    def test_one_kind_in_two_units_is_refused(self):
        for unit in ("bytes", "packets"):
            self.write_log(Script().kind("sent", unit), 10, name=unit)
        self.assertRefused("analyze", "bytes", "packets", saying="'sent' comes in both")

    def test_sums_stop_at_the_end_of_the_range(self):
        script = Script().kind("huge", "things")
        for time in range(3):
            script.event("huge", "a", time, 1 << 62)
        self.analyze(script, 10)
        self.assertEqual(self.totals("huge"), {"fn_a": (1 << 63) - 1})

    def test_more_distinct_sizes_than_are_held_at_once(self):
        script = Script().builtin_kinds()
        count = 140_000
        for time in range(count):
            script.event("alloc", "a", time, 1 + time % 135_000)
        self.analyze(script, count)
        self.assertEqual(self.totals("alloc"), {"fn_a": sum(1 + n % 135_000 for n in range(count))})
        self.stackreel("export", "run.db", "-k", "alloc", "-o", "out.pb.gz")
        self.assertEqual(len(self.raw_fields("out.pb.gz", 2)), 135_000)


Event = namedtuple("Event", "kind stack time value thread free")
Thread = namedtuple("Thread", "pid name labels end")
END = 100_000
PHASES = [("warm", 10_000, 30_000), ("steady", 30_000, 55_000), ("warm", 55_000, 80_000),
          ("drain", 80_000, math.inf)]
THREADS = [Thread(100, "main", {}, math.inf), Thread(100, "worker", {"route": "/a"}, math.inf),
           Thread(100, "worker", {"route": "/b", "user": "x"}, math.inf),
           Thread(200, "worker", {"route": "/b"}, 60_000)]


def random_events(seed):
    """Heap times are odd and distinct, as in a real log. There are several spans of rows."""
    generator = random.Random(seed)
    times = iter(generator.sample(range(1, END, 2), 30_000))
    for _ in range(12_000):
        kind = generator.choice(["cpu", "alloc", "alloc", "block"])
        thread = generator.randrange(len(THREADS))
        time, later = sorted((next(times), next(times)))
        end = min(THREADS[thread].end, END)
        stack = generator.choice(["ab", "aB", "abc", "ad", "e"])
        value = generator.randrange(1, 30_000 if generator.random() < 0.02 else 300)
        if time + value < end:
            yield Event(kind, stack, time, value, thread,
                        later if later < end and generator.random() < 0.9 else math.inf)


def peak_time(blocks, windows):
    changes = Counter({start: 0 for start, _ in windows})
    for block in blocks:
        changes[block.time] += block.value
        changes[min(block.free, THREADS[block.thread].end)] -= block.value
    level, levels = 0, []
    for time in sorted(changes):
        level += changes[time]
        if any(start <= time < end for start, end in windows):
            levels.append((-level, time))
    return min(levels)[1]


def brute_force(events, kind, windows, accepts):
    source = [e for e in events if e.kind == ("alloc" if kind in ("inuse", "peak") else kind)]
    moment = peak_time(source, windows) if kind == "peak" else min(windows[-1][1], END) - 1
    sums = Counter()
    for event in source:
        thread = THREADS[event.thread]
        if kind == "block":
            value = sum(max(0, min(end, event.time + event.value) - max(start, event.time))
                        for start, end in windows)
        elif kind == "peak":
            value = event.value * (event.time <= moment < min(event.free, thread.end))
        elif kind == "inuse":
            value = event.value * (event.time <= moment < event.free and thread.end >= windows[-1][0])
        else:
            value = event.value * any(start <= event.time < end for start, end in windows)
        sums[folded(event.stack)] += value * accepts(thread)
    return dict(+sums)


class Filters(ScriptedScenario):
    def setUp(self):
        super().setUp()
        self.events = list(random_events(3))
        script = Script().builtin_kinds()
        child = script.process(200, end=THREADS[3].end)
        for tid, thread in enumerate(THREADS[1:], 101):
            script.thread(child if thread.pid == 200 else 0, tid, thread.name, thread.labels)
        for name, start, _ in PHASES:
            script.mark(start, name)
        steps = [(e.time + e.value * (e.kind == "block"), False, e) for e in self.events]
        steps += [(e.free, True, e) for e in self.events if e.kind == "alloc" and e.free < END]
        ids = {}
        for time, is_free, event in sorted(steps):
            if is_free:
                script.free(ids[event], time)
            else:
                ids[event] = script.event(*event[:5])
        self.analyze(script, END)

    def test_every_filter_on_every_kind(self):
        whole, anyone = [(0, math.inf)], lambda thread: True
        warm = [phase[1:] for phase in PHASES if phase[0] == "warm"]
        cases = [
            ("", whole, anyone),
            ("--phase steady", [PHASES[1][1:]], anyone),
            ("--phase warm", warm, anyone),
            ("--phase drain", [PHASES[3][1:]], anyone),
            ("--from 20us --to 41001ns", [(20_000, 41_001)], anyone),
            ("--to 7us", [(0, 7000)], anyone),
            ("--from 70us", [(70_000, math.inf)], anyone),
            ("--phase warm --from 20us --to 57us", [(20_000, 30_000), (55_000, 57_000)], anyone),
            ("--pid 200", whole, lambda thread: thread.pid == 200),
            ("--thread main", whole, lambda thread: thread.name == "main"),
            ("--pid 200 --pid 100", whole, lambda thread: thread.pid in (100, 200)),
            ("--thread w*r", whole, lambda thread: thread.name == "worker"),
            ("--thread main --thread [vw]orke? --pid 100,100", whole,
             lambda thread: thread.pid == 100 and thread.name in ("main", "worker")),
            ("--label route=/b", whole, lambda thread: thread.labels.get("route") == "/b"),
            ("--label route=/b --label user=x", whole, lambda thread: "user" in thread.labels),
            ("--thread worker --pid 100 --phase warm", warm,
             lambda thread: thread.pid == 100 and thread.name == "worker"),
        ]
        for kind in ("cpu", "alloc", "block", "inuse", "peak"):
            for options, windows, accepts in cases:
                with self.subTest(kind=kind, filter=options):
                    expected = brute_force(self.events, kind, windows, accepts)
                    self.assertTrue(expected)
                    self.assertEqual(self.exported("--kind", kind, *options.split()), expected)
                    top = self.stackreel("top", "run.db", "-k", kind, "--format", "json",
                                         *options.split())
                    self.assertTrue(json.loads(top.stdout))
                    for row in json.loads(top.stdout):
                        self.assertEqual(row["total"], sum(value for stack, value in expected.items()
                                                           if row["function"] in stack))
            expected = brute_force(self.events, kind, whole, anyone)
            self.assertEqual(self.totals(kind), expected)
            self.assertEqual(dict(self.rows("select folded, sum(value) from costs join stacks"
                                            " using (stack_id) where kind = ? group by 1", kind)),
                             expected)

    def test_a_series_adds_up_to_the_whole(self):
        for kind in ("cpu", "alloc", "block"):
            self.stackreel("export", "run.db", "-k", kind, "--every", "7us", "-o", f"{kind}.pb.gz")
            files = sorted(path.name for path in self.dir.glob(f"{kind}-*"))
            self.assertEqual(files, [f"{kind}-{n:04}.pb.gz" for n in range(1, 16)])
            values = [event.value for event in self.events if event.kind == kind]
            self.assertEqual([sum(column) for column in zip(*self.pprof(*files)[2])],
                             [len(values), sum(values)])

    def test_a_heap_window_is_a_delta_with_absolute_inuse(self):
        self.stackreel("export", "run.reel", "-k", "heap", "--phase", "steady", "-o", "heap.pb.gz")
        rows = self.pprof("heap.pb.gz")[2]
        for column, kind in ((1, "alloc"), (3, "inuse")):
            expected = brute_force(self.events, kind, [PHASES[1][1:]], lambda thread: True)
            self.assertEqual(sum(row[column] for row in rows), sum(expected.values()))
        self.assertTrue(all(min(row) >= 0 < max(row) for row in rows))
        self.assertEqual(len(self.raw_fields("heap.pb.gz", 2)), len(rows), "pprof merged samples")

    def test_a_filter_that_names_nothing_says_what_exists(self):
        for options, message in (
                ("--phase stedy", r"no phase 'stedy' \(it has warm, steady, drain\); did you mean"),
                ("--thread wroker", "did you mean 'worker'"),
                ("--label route=/c", "no label 'route=/c'"),
                ("--thread main --thread x*", r"no thread named 'x\*'"),
                ("--pid 100 --pid 7", "no process '7'"),
                ("--pid 7", r"no process '7' \(it has 100, 200\)"),
                ("--from 1h", "lasts only 100 us"),
                ("--kind cpuu", "did you mean 'cpu'"),
                ("--kind heap", "did you mean 'alloc' or 'inuse'")):
            self.assertRefused("top", "run.db", *options.split(), saying=message)
