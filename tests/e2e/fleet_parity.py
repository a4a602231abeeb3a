"""Every command gives the same figures from the cluster as from SQLite.

With STACKREEL_PARITY_SEED set, the logs are other ones, and each kind meets each filter and some random
combinations. The commands take turns, so five seeds in a row cover all. Each takes a minute or two."""

import itertools
import os
import random

from made_profiles import write_cpu_profile
from random_logs import END, HOSTILE, OWN_KIND, RandomLog
from scripted import MS, Script
from two_stores import TwoStores, pprof_figures

SEED = int(os.environ.get("STACKREEL_PARITY_SEED", 0))
KINDS = ["cpu", "alloc", "inuse", "peak", "mutex", "block", "stackreel.wall", "holder", "mapped", "mapped_peak",
         OWN_KIND, "wall"]
TIMES = [["--phase", "steady"], ["--phase", HOSTILE], ["--from", "250ms", "--to", "620ms"], ["--last", "330ms"],
         ["--phase", "steady", "--from", "400ms", "--to", "700ms"]]
THREADS = [["--pid", "300", "--pid", "100"], ["--thread", "worker*"], ["--thread", HOSTILE, "--thread", "io"],
           ["--label", "route=a=b"], ["--label", f"{HOSTILE}={HOSTILE}", "--label", "route=cart"]]
SPANS = [["--span", "request"], ["--span", HOSTILE, "--slower-than", "5ms"],
         ["--span", "request", "--slower-than", "p70"]]
HOSTS = [["--host", "web[12]"], ["--tag", f"build={HOSTILE}"], ["--host", HOSTILE]]
STATES = [["--state", "blocked"], ["--state", "running"], ["--idle", "only"], ["--idle", "with"]]
MANAGED = ["--frames", "managed"]
FILTERS = [[], *TIMES, *THREADS, *SPANS, HOSTS[1], MANAGED]

COMMANDS = [
    (["export", "-o", "-"], pprof_figures),
    (["top", "-n", "0"], bytes.splitlines),
    (["export", "-o", "-", "--format", "folded"], lambda text: sorted(text.splitlines())),
    (["export", "-o", "-", "--format", "speedscope"], lambda text: text.split(b"},")),
    (["annotate", "fn_a"], bytes.splitlines),
]


def random_filters(count):
    pick = random.Random(SEED)
    for _ in range(count):
        start = pick.randrange(900)
        times = [*TIMES, ["--from", f"{start}ms", "--to", f"{start + pick.randint(1, 300)}ms"]]
        yield [word for group in (times, THREADS, SPANS, HOSTS[1:2]) if pick.random() < 0.6 for word in pick.choice(group)]


class AllKinds(TwoStores):
    """The second log wraps. The third has deep spans, and a kind of its own that is named `wall`."""

    def fill(self):
        self.write_log(RandomLog(SEED, 700).script, END, name="1.reel", host="web1")
        self.write_log(RandomLog(SEED + 1, 9000).script, END + 20 * MS, name="2.reel", host="web2", size=64 << 10)
        self.write_log(RandomLog(SEED + 2, 700, span_depth=6, own_wall=True).script, END + 40 * MS, name="3.reel",
                       host=HOSTILE, last="flush")
        write_cpu_profile(self.dir / "cpu.pb.gz", {("fn_a", "imported"): 7, ("a'b\\",): 2})
        (self.dir / "heap.txt").write_text("heap profile: 3: 300 [5: 900] @ heap/2\n"
                                           "3: 300 [5: 900] @ 0x401000 0x402000\n")
        self.store(["1.reel", "--tag", "run=1"], ["2.reel", "3.reel", "--tag", "run=2", "--tag", f"build={HOSTILE}"],
                   ["cpu.pb.gz", "heap.txt", "--tag", "run=1"])

    def select(self, kind, filter, commands):
        for (command, *options), figures in commands:
            self.assertSame(command, *options, "--kind", kind, *filter, figures=figures,
                            statuses=(0, 1) if command == "annotate" else (0,))

    def test_the_logs_have_what_the_comparison_needs(self):
        self.assertEqual(self.rows("select count(*), sum(complete_from_ns > 0) from recordings", database="all.db"),
                         [(5, 1)])
        self.assertCountEqual(self.rows("select distinct kind from totals where value <> 0", database="all.db"),
                              [(kind,) for kind in KINDS])
        self.assertEqual(self.rows("select * from losses where reason like 'damaged%'", database="all.db"), [])
        self.assertEqual(self.rows("select count(*) from allocations where carried", database="all.db"), [(1,)])

    def test_kinds_with_filters(self):
        filters = FILTERS + list(random_filters(10) if SEED else [])
        for (row, kind), (column, filter) in itertools.product(enumerate(KINDS), enumerate(filters)):
            if SEED or filter in [[], *TIMES[::2]] or (row + column) % 4 == 0:
                self.select(kind, filter, [COMMANDS[(SEED + row + 2 * column) % len(COMMANDS)]])

    def test_states_of_wall_time(self):
        for number, (state, times) in enumerate(itertools.product(STATES, [[], TIMES[2]])):
            self.select("stackreel.wall", state + times, COMMANDS if SEED else [COMMANDS[number % 3]])

    def test_chosen_hosts(self):
        for hosts, filter in itertools.product(HOSTS, [[], SPANS[2]]):
            self.assertSame("export", "-o", "-", "--kind", "heap", *hosts, *filter, figures=pprof_figures)

    def test_own_code_and_a_series(self):
        self.assertSame("top", "--charge", "own", "--sort", "total", "--format", "json")
        for source, folder in (("all.db", "local"), (self.address, "remote")):
            (self.dir / folder).mkdir()
            self.stackreel("export", source, "--kind", "mutex", "--every", "400ms", "-o", f"{folder}/mutex.pb.gz")
        local, remote = ([pprof_figures(path.read_bytes()) for path in sorted((self.dir / folder).iterdir())]
                         for folder in ("local", "remote"))
        self.assertEqual(len(local), 3)
        self.assertSameItems(remote, local)

    def test_info(self):
        self.assertIn(b"p99", self.assertSame("info", "--all"))
        self.assertSame("info", *HOSTS[1])

    def test_diff(self):
        sides = [["--old-tag", "run=1", "--new-tag", "run=2"], ["--old-phase", "warm-up", "--new-phase", "steady"],
                 ["--old-host", "web1", "--new-host", "web2", "--fail-above", "1%", "--span", "request"]]
        for side, kind in zip(itertools.cycle(sides), KINDS[:-1] if SEED else ["cpu", "peak", "mutex"]):
            self.assertSame("diff", *side, "--kind", kind, "-n", "0", statuses=(0, 3, 4))

    def test_reports(self):
        choices = [[], [*TIMES[4], *THREADS[1], *SPANS[2], "--host", "web1"], ["--max-size", "100K", *HOSTS[1]]]
        if SEED:
            choices += [*FILTERS[1:], *STATES, *random_filters(5)]
        pages = self.assertSameReports(*choices)
        self.assertEqual([bool(page["grain"]["sliceNs"]) for page in pages[:3]], [False, False, True])

    def test_names_that_are_not_there(self):
        for filter in (["--thread", "x'"], ["--label", "a=b\\"], ["--span", "')"], ["--phase", "`"], ["--pid", "7"],
                       ["--tag", "run=3"], ["--host", "'"], ["--kind", "'"]):
            self.assertSame("top", *filter, statuses=(1,))


class ManyEvents(TwoStores):
    """So many that the server sums a report's slices, and that spans have several rows. On a single server."""

    def fill(self):
        log = RandomLog(SEED, 3000)
        script = log.script
        script.lines += [f"event 0 1 ab {time} {MS} 0 0 0 0\n" for time in range(0, END, END // 270_000)]
        # The writer joins a span's stretches only within 65,536 of each other.
        for serial in range(log.serial + 2, 70_000):
            script.stretch(serial, "request", serial * 14_000, serial % 900, id=serial % 66_000 * (serial % 7 > 0), thread=1)
            if serial % 100 == 0:
                script.event("mutex", "ac", serial * 14_000, 5 * MS + serial, thread=1, stretch=serial)
        self.write_log(script, END, name="1.reel")
        huge = Script().kind("big", "count")
        for time in range(3):
            huge.event("big", "a", time * MS, 2**62)
            huge.event("big", "b", time * MS, -2**62)
        self.write_log(huge, END, name="2.reel", host="web2")
        self.store(["1.reel", "2.reel"], is_spread=False)

    def test_reports(self):
        choices = [["--max-size", "2M"], ["--max-size", "2M", "--phase", "steady", "--to", "700ms", *SPANS[0]]]
        pages = self.assertSameReports(*choices[:2 if SEED else 1])
        self.assertTrue(pages[0]["grain"]["sliceNs"])

    def test_spans_with_several_rows(self):
        self.assertTrue(self.cluster.sql("select 1 from stretch where not later group by span_id having count() > 1",
                                         self.database))
        self.assertSame("info")
        self.assertSame("top", "--kind", "mutex", "--span", "request", "--slower-than", "p97")

    def test_sums_stop_at_the_ends_of_the_range(self):
        for filter in ([], ["--to", "1s"]):
            text = self.assertSame("export", "-o", "-", "--format", "folded", "--kind", "big", *filter,
                                   figures=lambda text: sorted(text.splitlines()))
            self.assertEqual(text, f"fn_a {2**63 - 1}\nfn_b {1 - 2**63}\n".encode())
