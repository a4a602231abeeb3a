"""Databases as inputs: a merged one answers as one made from all the logs at once does."""

import contextlib
import gzip
import sqlite3

from harness import ROOT, STACKREEL
from scripted import CPU, MS, Script
from several_hosts import END, RELATIONS, SeveralHosts

MAPPING = 6  # an enum reel_sampling
BLOCK_MAGIC = b"\xb7RLB"
FIXTURES = ROOT / "tests" / "fixtures"
RELEASED = ROOT / "tests" / "compat" / "0.1.0"


class Merging(SeveralHosts):
    def change(self, database, script):
        with contextlib.closing(sqlite3.connect(self.dir / database)) as connection:
            connection.executescript(script)

    def unpack(self, path):
        (self.dir / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
        return path.stem

    def test_databases_logs_and_imports_give_what_their_sources_give_together(self):
        (self.dir / "other.folded").write_text("main;work 30\nmain;rest 5\n")
        (self.dir / "mine.rules").write_text("library function=fn_b\n")
        self.make("together.db", "web0.reel", "other.folded", "web1.reel", "web2.reel", "--rules", "mine.rules")
        self.make("a.db", "web0.reel", "other.folded", "web1.reel", "--rules", "mine.rules")
        self.make("merged.db", "a.db", "web2.reel")
        self.make("again.db", "merged.db")
        self.assertSameRelations("again.db", "together.db",
                                 relations=RELATIONS + ["select * from modules", "select * from stacks"])
        self.assertSameSelections("again.db", "together.db")
        for command in (["info"], ["top", "-k", "alloc", "--charge", "own"], ["query", "slow-spans", "request"]):
            self.assertEqual(*(self.stackreel(command[0], name, *command[1:]).stdout
                               for name in ("again.db", "together.db")))

    def test_a_wrapped_log_and_spans_of_many_stretches_stay_whole(self):
        script = Script().builtin_kinds()
        script.event("alloc", "a", 1, 1000)
        for i in range(1, 4000):
            script.event("cpu", "ab", i * MS, MS + i, stretch=i)
            script.event("mutex", "ac", i * MS - 500 * MS * (i % 97 == 0), 700 * MS * (i % 97 == 0))
            if i % 50:
                script.stretch(i, "job", i * MS, i, id=i % 7)
        self.write_log(script, 5000 * MS, name="wrapped.reel", size=64 << 10)
        self.make("together.db", "web1.reel", "wrapped.reel", "web0.reel")
        self.make("merged.db", "together.db")
        self.assertSameRelations("merged.db", "together.db", relations=RELATIONS[:6] + RELATIONS[7:])
        self.assertGreater(self.losses(database="merged.db")["span_records_missing"], 0)

    def test_mappings_and_managed_frames_stay_whole(self):
        script = Script().kind("mapped", "bytes", MAPPING).kind("cpu", "nanoseconds", CPU, MS)
        helper = script.thread(script.process(200, end=25), 200, "helper")
        for id, (stack, time, size, thread) in enumerate([("a", 10, 4096, 0), ("b", 20, 8192, helper),
                                                          ("c", 30, 16384, 0)], 1):
            script.add("event", 0, thread, stack, time, size, id, 0, 0)
        script.free(3, 40)
        script.event("cpu", "a" + script.generated("JS:serve /srv/app.js:4:1") + "b", 50, MS)
        self.analyze(script, 100)
        self.make("merged.db", "run.db")
        self.assertEqual(self.totals("mapped_peak", database="merged.db"), {"fn_a": 4096, "fn_c": 16384})
        self.assertSameRelations("merged.db", "run.db",
                                 relations=RELATIONS[2:3] + RELATIONS[7:9] + ["select * from stack_frames"])
        self.assertEqual(self.exported("--frames", "managed", source="merged.db"), self.exported("--frames", "managed"))

    def test_a_built_in_kind_yields_its_name_to_another_input(self):
        script = Script().kind("wall", "bricks")
        script.event("wall", "a", 1, 12)
        self.write_log(script, 10, name="own.reel", host="mason")
        self.make("together.db", "web0.reel", "own.reel", "web1.reel")
        self.make("a.db", "web0.reel", "own.reel")
        self.make("b.db", "web1.reel")
        self.make("merged.db", "a.db", "b.db")
        self.assertSameRelations("merged.db", "together.db", relations=RELATIONS[1:3] + RELATIONS[-2:])
        self.assertEqual(self.totals("wall", database="merged.db"), {"fn_a": 12})

    def test_databases_of_earlier_layouts_are_inputs(self):
        names = [self.unpack(path) for path in (*sorted(FIXTURES.glob("*.db.gz")), RELEASED / "fleet.db.gz")]
        for name in names:
            with self.subTest(name):
                self.make("new.db", name)
                self.assertSameRelations("new.db", name, relations=RELATIONS[:3] + RELATIONS[5:6] + RELATIONS[7:8] + RELATIONS[-3:])
        said = self.make("new.db", "version-1.db", FIXTURES / "version-1.reel", "web0.reel").stderr
        self.assertIn("have the same recording", said)
        self.assertEqual(self.value("select count(*) from recordings", database="new.db"), 2)

    def test_a_recording_counts_once(self):
        (self.dir / "other.folded").write_text("main;work 30\n")
        self.make("a.db", "web0.reel", "web1.reel", "other.folded")
        self.make("b.db", "web1.reel", "web2.reel", "other.folded")
        self.make("together.db", "web0.reel", "web1.reel", "other.folded", "web2.reel")
        said = self.make("merged.db", "a.db", "b.db", "web2.reel", "other.folded", "-q").stderr
        self.assertIn("2 recordings of b.db are also in other inputs, such as a.db; they count once", said)
        self.assertIn("web2.reel and b.db have the same recording; it counts once", said)
        self.assertSameRelations("merged.db", "together.db", relations=RELATIONS[:3])
        self.make("later.db", "other.folded", "--tag", "run=2")
        self.make("merged.db", "a.db", "later.db")
        self.assertEqual(self.totals("folded", database="merged.db"), {"main;work": 60})

    def test_the_copy_that_goes_further_counts(self):
        script = Script().builtin_kinds()
        for second in range(1, 4):
            script.event("cpu", "a", second * END, MS)
            script.add("flush", second * END)
        self.write_log(script, 4 * END)
        log = (self.dir / "run.reel").read_bytes()
        (self.dir / "early.reel").write_bytes(BLOCK_MAGIC.join(log.split(BLOCK_MAGIC)[:3]))
        self.make("early.db", "early.reel")
        self.make("whole.db", "run.reel")
        self.assertLess(self.totals("cpu", database="early.db")["fn_a"], 3 * MS)
        for later in ("run.reel", "whole.db"):
            self.assertIn(f"as {later} has it", self.make("run.db", "early.db", later).stderr)
            self.assertEqual(self.totals("cpu"), {"fn_a": 3 * MS})
        self.assertNotIn("left out", self.make("run.db", "early.db", "whole.db").stderr)
        self.change("whole.db", f"update recording set complete_from_ns = {END // 2}")
        self.assertIn("early events in early.db are left out", self.make("run.db", "early.db", "whole.db").stderr)

    def test_the_output_may_be_an_input(self):
        self.make("run.db", "web0.reel", "--tag", "run=1")
        self.make("run.db", "run.db", "web1.reel", "--tag", "run=2", "--host", "pod")
        tags = "select host, key, value from recordings join recording_tags using (recording_id)"
        self.assertEqual(self.rows(tags), [("web0", "run", "1"), ("pod", "run", "2")])
        before = (self.dir / "run.db").read_bytes()
        self.assertRefused("analyze", "run.db", "web2.reel", "missing.reel", saying="missing.reel")
        self.assertEqual((self.dir / "run.db").read_bytes(), before)

    def test_an_output_that_was_replaced_meanwhile_is_left_alone(self):
        self.make("run.db", "web0.reel")
        first = self.start(STACKREEL, "analyze", "run.db", "-")
        first.stdin.write("main 1\n" * 50_000)  # more than a pipe holds, so run.db has been read
        first.stdin.flush()
        self.make("run.db", "run.db", "web1.reel")
        self.make("run.db", "run.db", "web2.reel")  # it would get the first one's inode number, if that were free
        self.assertIn("another command has replaced it", first.communicate(timeout=60)[1])
        self.assertEqual(first.returncode, 1)
        self.assertEqual(self.rows("select host from recordings"), [("web0",), ("web1",), ("web2",)])

    def test_only_a_database_by_itself_is_renamed(self):
        self.make("a.db", "web0.reel", "--tag", "run=1", "--tag", "build=x")
        self.make("b.db", "web1.reel")
        tags = "select host, key, value from recordings join recording_tags using (recording_id) order by 1, 2"
        self.make("run.db", "a.db", "--tag", "run=2", "--host", "pod")
        self.assertEqual(self.rows(tags), [("pod", "build", "x"), ("pod", "run", "2")])
        self.assertIn("keep the host and the tags", self.make("run.db", "a.db", "b.db", "--tag", "run=2").stderr)
        self.assertEqual(self.rows(tags), [("web0", "build", "x"), ("web0", "run", "1"), ("web1", "run", "2")])
        self.assertIn("already analyzed", self.make("run.db", "a.db", "--debug-dir", ".").stderr)

    def test_a_bad_database_is_refused_by_name(self):
        self.make("good.db", "web0.reel", "web1.reel")
        good = (self.dir / "good.db").read_bytes()
        for script, cause in [
                ("pragma user_version = 9", "has schema version 9, newer than"),
                ("pragma application_id = 1", "is an SQLite database, but not one that Stackreel made"),
                ("delete from event where event_id = 2", r"is damaged: it has \d+ of the \d+ samples"),
                ("update event set stack_id = 999 where event_id = 3", "is damaged"),
                ("update event set context_id = 1", "is damaged"),
                ("update context set process_id = 99", "is damaged"),
                ("update context set kind = 'other'", "is damaged"),
                ("update context set label_set_id = 99", "is damaged"),
                ("update stack set frames = x'ffffff00'", "is damaged"),
                ("update span set span_name_id = 99", "is damaged"),
                ("update usage set process_id = 99", "is damaged"),
                ("update stall set loop_id = 99", "is damaged"),
                ("drop table stall", "no such table")]:
            with self.subTest(script):
                (self.dir / "bad.db").write_bytes(good)
                self.change("bad.db", script)
                self.assertRefused("analyze", "web2.reel", "bad.db", saying=f"bad.db:? {cause}")
        (self.dir / "bad.db").write_bytes(good[:len(good) // 2])
        self.assertRefused("analyze", "bad.db", saying="bad.db is damaged or cut short")
        self.assertRefused("analyze", "good.db", "--base", "good.db", status=2, saying="--base")
        self.assertFalse((self.dir / "run.db").exists())
