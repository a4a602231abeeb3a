"""Marks from the shell, and reading a log that is still being written."""

from harness import STACKREEL
from truth import MIB, MS, Puppet, Truth


class LiveLog(Truth):
    def test_marks_from_another_shell(self):
        puppet = Puppet(self)
        names = ["warm-up", "steady load; \"é\" 'x'", "warm-up"]
        for number, name in enumerate(names, 1):
            self.stackreel("mark", self.dir / "run.reel", name, cwd="/")
            puppet.ask("emit", number)
        puppet.finish()
        self.analyze()
        self.assertEqual(self.rows("""select phase from events where kind = 'number'
                                      order by time_ns"""),
                         [(name,) for number, name in enumerate(names, 1) for _ in range(number)])

    def test_a_mark_from_the_recorded_script(self):
        self.profile("sh", "-c", '"$0" mark run.reel nap && sleep 0.1', STACKREEL)
        self.assertGreaterEqual(
            self.value("select sum(value) from events where kind = 'block' and phase = 'nap'"),
            100 * MS)

    def test_marks_that_cannot_be_made(self):
        puppet = Puppet(self)
        for name in ("", "x" * 256):
            self.stackreel("mark", "run.reel", name, status=2)
        self.stackreel("mark", "run.reel", status=2)
        puppet.finish()
        (self.dir / "notes.txt").write_text("no log\n")
        finished = (self.dir / "run.reel").read_bytes()
        for path in ("run.reel", "notes.txt", "absent.reel"):
            self.assertIn(path, self.stackreel("mark", path, "late", status=1).stderr)
        self.assertEqual((self.dir / "run.reel").read_bytes(), finished)

    def test_an_unfinished_log_has_events_live_blocks_and_open_waits(self):
        puppet = Puppet(self)
        puppet.ask("hang_thread")
        puppet.ask("leak", 40 * MIB)
        puppet.ask("emit", 1000)

        def is_all_there():
            self.analyze()
            return len(puppet.numbers()) == 1000 and self.total("block", "wait_forever") > 0

        self.wait_until(is_all_there, "the log to catch up")
        self.assertEqual(self.total("inuse", "leak"), 40 * MIB)
        puppet.ask("emit", 1000)
        puppet.finish()
        self.analyze()
        self.assertEqual(puppet.numbers(), list(range(1, 2001)))
        self.assertEqual(self.total("block", "wait_forever", "count"), 1)

    def test_reading_while_the_ring_wraps(self):
        puppet = Puppet(self, "-e", "none", "--size", "1M", "--lossless")
        puppet.ask("emit", 1000000)

        def has_wrapped():
            self.analyze()
            return self.value("select complete_from_ns from recordings") > 0

        self.wait_until(has_wrapped, "the log to wrap")
        for _ in range(4):
            puppet.tell("emit", 1000000)
            self.analyze()
            emitted = puppet.answer("emit")
            numbers = puppet.numbers()
            self.assertEqual(self.rows("select state from recordings"), [("running",)])
            # The ring holds about 200,000. A copy that the writer disturbed lacks a few chunks.
            self.assertGreater(len(numbers), 50000)
            self.assertEqual(len(numbers), len(set(numbers)))
            self.assertTrue(all(0 < number <= emitted for number in numbers))
            self.assertEqual({folded.rpartition(";")[2] for folded, _ in self.stacks("number")},
                             {"emit"})
        puppet.finish()
