"""`push` of a log that is being written: again and again, and with --follow."""

import os
import re
import shutil
import signal
from pathlib import Path

from busy_server import END, busy_server
from harness import STACKREEL, state_of
from pushing import PushScenario
from scripted import MS, OPEN, Script, coded
from truth import MIB, Puppet

SECOND = 1000 * MS
ROUNDS = int(os.environ.get("STACKREEL_ROUNDS", 12))


def parts_of(script, count):
    """Each part ends with a flush, whose time comes with it."""
    flushes = [at for at, line in enumerate(script.lines) if line.startswith("flush")]
    ends = [flushes[(n + 1) * len(flushes) // count - 1] + 1 for n in range(count)]
    parts = [script.lines[start:end] for start, end in zip([0, *ends], ends)]
    return [(part, int(part[-1].split()[1])) for part in parts], script.lines[ends[-1]:]


def long_run(rounds, events):
    """Each second a process starts; it ends in the next, leaving a block and a wait. One span and one
    block of the main process last all the time, and others for a round. The heap peaks halfway."""
    script = Script().builtin_kinds()
    script.mark(0, "all")
    script.event("alloc", "ab", 1, 777, stretch=1)
    block = None
    for n in range(rounds):
        start = n * SECOND + 10
        thread = script.thread(script.process(1000 + n, start + 3 * SECOND // 2), 1000 + n, "child")
        script.event("alloc", "ac", start, 10 + n, thread=thread)
        script.event("block", "ad", start + 1, 1, thread=thread, flags=OPEN)
        if block:
            script.free(block, start + 2)
        block = script.event("alloc", "ae", start + 3, 100_000 if n == rounds // 2 else 1000, stretch=2 * n + 3)
        for i in range(events):
            script.event("cpu", "a" + "bcdefgh"[i % 7], start + 10 + i, MS + i * 2654435761 % 999983)
        script.stretch(2 * n + 3, "query", start, MS, parent=2 * n + 2)
        script.stretch(2 * n + 2, "request", start, 2 * MS, id=n // 3 + 1, parent=1)
        for process in [n + 1] + [0] * (n % 3 == 1):
            script.add("title", process, start + 5, coded(f"round {n}"))
        script.usage(start, cpu=n * events * MS)
        script.add("flush", start + SECOND - 20)
    script.stretch(1, "session", 0, rounds * SECOND)
    return script


class Following(PushScenario):
    def begin(self, size=64 << 20, name="run.reel"):
        return self.start(self.writer, name, "web1", size)

    def tell(self, writer, lines, time, name="run.reel"):
        """Returns when the log has it all."""
        writer.stdin.write("".join(lines))
        writer.stdin.flush()

        def is_there():
            answer = self.stackreel("query", name, "select duration_ns from recordings", "--format", "tsv",
                                    "--no-header", status=None)
            return int(answer.stdout or 0) >= time  # the end of a process moves the clock on
        self.wait_until(is_there, "the writer")

    def follow(self, *arguments):
        return self.start_push("run.reel", "--follow", "--interval", "50ms", *arguments)

    def test_a_growing_log_is_what_analyze_makes_of_it_at_each_push(self):
        parts, rest = parts_of(busy_server(), 3)
        writer = self.begin()
        for lines, time in parts:
            self.tell(writer, lines, time)
            self.push("run.reel", *(["--tag", "run=1"] if time == parts[0][1] else []))
            self.assertHas("run.reel", but=["losses"])  # those of spans that are still to come
        sent = self.sql("select count() from event_all where context_id in"
                        f" (select context_id from {self.database}.context where kind = 'cpu')")
        self.assertEqual(sent, self.rows("select count(*) from events where kind = 'cpu'", database="expected.db"))

        writer.communicate("".join(rest) + f"finish {END}\n")
        self.push("run.reel")
        self.assertHas("run.reel")
        self.assertEqual(self.commits("followed, tags.value"), [(0, ["1"])])

    def test_a_ring_that_wraps_loses_nothing_through_kills_and_absences(self):
        script = long_run(rounds=12, events=2500)
        self.write_log(script, 13 * SECOND, name="whole.reel")
        parts, rest = parts_of(script, 12)
        follower, writer = self.follow(), self.begin(size=96 << 10)
        for n, (lines, time) in enumerate(parts):
            if n in (3, 7, 10):
                follower.kill()
            if n == 5:
                self.cluster.kill(1 + self.commits("recording_id % 2")[0][0])
            self.tell(writer, lines, time)
            if n == 5:
                self.wait_until(lambda: "trying again" in follower.errors.read_text(), "a warning")
                self.cluster.start()
            if n in (3, 7, 10):
                follower = self.follow()
            self.wait_for_commit(f"duration_ns >= {time}")
        writer.communicate("".join(rest) + f"finish {13 * SECOND}\n")
        self.assertEnds(follower)
        self.stackreel("analyze", "run.reel", "-o", "run.db")
        self.assertGreater(self.value("select complete_from_ns from recordings"), 4 * SECOND)

        self.assertHas("whole.reel", but=["accounts"])
        self.assertEqual(self.commits("followed, span_depth, length(batches.first) < 12"), [(1, 3, 1)])
        self.assertIn("is there already", self.push("run.reel").stderr)

    def test_a_later_copy_of_a_ring_tells_what_it_displaces(self):
        parts, rest = parts_of(long_run(rounds=12, events=2500), 12)
        writer = self.begin(size=96 << 10)
        self.tell(writer, *parts[0])
        shutil.copy(self.dir / "run.reel", self.dir / "early.reel")
        writer.communicate("".join(sum((lines for lines, _ in parts[1:]), []) + rest) + f"finish {13 * SECOND}\n")
        self.push("early.reel", "--follow")  # it has no lock, but might have grown
        self.assertEqual(self.sql("select min(followed), max(followed) from recording_all"), [(0, 1)])

        self.address = self.cluster.address(self.cluster.new_database())
        self.assertNotIn("left out", self.push("early.reel").stderr)
        self.assertRegex(self.push("run.reel").stderr, "cover different times.* the time from 0.* is left out")

    def test_a_follower_keeps_the_tags_of_others_and_ends_when_its_rows_are_dropped(self):
        writer = self.begin()
        self.tell(writer, [*Script().builtin_kinds().lines, f"flush {SECOND}\n"], SECOND)
        follower = self.follow("--tag", "own=kept")
        self.wait_for_commit(f"duration_ns = {SECOND}")
        self.push("run.reel", "--tag", "run=1", "--tag", "own=undone")
        self.tell(writer, [f"flush {2 * SECOND}\n"], 2 * SECOND)
        self.wait_for_commit(f"duration_ns = {2 * SECOND}")
        self.assertEqual(self.commits("tags.value"), [(["kept", "1"],)])

        for shard in (1, 2):
            self.sql("truncate table recording", shard)
        writer.communicate(f"finish {3 * SECOND}\n")
        self.assertEqual(follower.wait(timeout=120), 1)
        self.assertIn("was its day dropped?", follower.errors.read_text())
        self.assertEqual(self.commits("state"), [])

    def test_a_log_that_is_replaced_or_abandoned_is_committed_as_cut(self):
        follower = self.follow()
        self.wait_until(lambda: "Waiting for" in follower.errors.read_text(), "the follower")
        parts, _ = parts_of(busy_server(), 2)
        first = self.begin()
        self.tell(first, *parts[0])
        self.wait_for_commit(f"duration_ns >= {parts[0][1]}")
        os.link(self.dir / "run.reel", self.dir / "first.reel")
        second = self.start(self.writer, "next.reel", "web2", 1 << 20)
        self.tell(second, parts[0][0] + parts[1][0], parts[1][1], "next.reel")
        os.rename(self.dir / "next.reel", self.dir / "run.reel")
        self.wait_for_commit("host = 'web2'")
        for writer in (first, second):
            writer.communicate()
        self.assertEnds(follower)
        self.assertIn("run.reel was replaced", follower.errors.read_text())
        self.assertHas("first.reel", "run.reel")
        before = self.row_counts()
        self.assertIn("run.reel is there already", self.push("run.reel").stderr)
        self.assertEqual(self.row_counts(), before)

    def numbers(self):
        return [number for (number,) in self.committed("bitShiftRight(raw_value, 16) as number", "event", (
            f"and context_id in (select context_id from {self.database}.context where kind = 'number')"
            " order by number"))]

    def totals_by_stack(self, kind):
        rows = self.committed("stack_id, value", "total", f"and kind = '{kind}'")
        stacks = self.stack_texts()
        return [(stacks[stack], value) for stack, value in rows]

    def total(self, kind, leaf):
        return sum(value for stack, value in self.totals_by_stack(kind) if stack.endswith(leaf))

    def emit(self, puppet, count):
        emitted = puppet.ask("emit", count)
        self.wait_for_commit(f"kinds.samples[indexOf(kinds.name, 'number')] = {emitted}")
        return emitted

    def test_a_real_recording_outlasts_its_ring_and_an_overrun_is_told(self):
        puppet = Puppet(self, "-e", "heap,cpu,block", "--size", "256K", "--lossless")
        follower = self.follow()
        puppet.ask("leak", 40 * MIB)
        puppet.ask("hang_thread")
        puppet.ask("work", 2)
        for n in range(8):
            early = self.emit(puppet, 9000)
            if n == 5:
                follower.kill()
                follower = self.follow()
        self.assertEqual(self.numbers(), list(range(1, early + 1)))
        self.assertEqual(self.commits("complete_from_ns, has(losses.reason, 'follow_missed_ns')"), [(0, 0)])

        follower.send_signal(signal.SIGSTOP)
        self.wait_until(lambda: state_of(follower.pid) == "T", "the follower to stop")
        puppet.ask("leak", 50 * MIB)  # it is carried through the gap
        first_overrun = puppet.ask("emit", 200_000)
        follower.send_signal(signal.SIGCONT)
        self.wait_until(lambda: self.numbers()[-1] == first_overrun, "the follower to catch up", timeout=120)
        self.assertRegex(follower.errors.read_text(), "the ring overwrote the time from .* to .* before it was pushed")
        follower.kill()
        before = self.numbers()
        self.assertEqual(before[:early], list(range(1, early + 1)))
        self.assertEqual(len(set(before)), len(before))
        self.assertLess(len(before), first_overrun)

        last = puppet.ask("emit", 200_000)
        puppet.finish()
        self.assertIn("the ring overwrote", self.push("run.reel").stderr)
        self.stackreel("analyze", "run.reel", "-o", "run.db")
        self.assertEqual(self.numbers(), before + puppet.numbers())
        self.assertEqual(puppet.numbers()[-1], last)
        self.assertEqual([self.total(kind, ";leak") for kind in ("inuse", "peak")], [90 * MIB, 90 * MIB])
        self.assertEqual(self.commits("state, has(losses.reason, 'follow_missed_ns')"), [("finished", 1)])
        ((duration,),) = self.commits("duration_ns")
        hung = sum(value for stack, value in self.totals_by_stack("block") if "wait_forever" in stack)
        self.assertTrue(0 < hung < duration, (hung, duration))

    def test_memory_does_not_grow(self):
        """STACKREEL_ROUNDS=200 gives the long form."""
        puppet = Puppet(self, "-e", "heap,cpu,block,mutex", "--heap-interval", "1", "--size", "4M", "--lossless")
        follower, sizes = self.follow(), []
        for _ in range(ROUNDS):
            puppet.ask("work", 4)
            emitted = self.emit(puppet, 100_000)
            status = Path(f"/proc/{follower.pid}/status").read_text()
            sizes.append(int(re.search(r"RssAnon:\s*(\d+)", status)[1]) >> 10)
        puppet.finish()
        self.assertEnds(follower)
        print(f"MiB after each round, up to {emitted} events: {sizes}")
        self.assertEqual(self.commits("followed, kinds.samples[indexOf(kinds.name, 'number')]"), [(1, emitted)])
        if b"__asan_init" not in STACKREEL.read_bytes():  # ASan keeps what is freed
            self.assertLess(min(sizes[-ROUNDS // 4:]), max(sizes[:ROUNDS // 3]) + 3)
