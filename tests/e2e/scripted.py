"""Logs whose every record a test dictates, so that each answer is known exactly."""

import gzip
import re
import shutil
import tempfile
from pathlib import Path

from harness import LIBRARY_DIR, PROGRAMS, ROOT, Scenario
from program_cache import compile_program

OWN, CPU, HEAP, WAIT, WALL, HOLD = range(6)
STATES = {"running": 1, "runnable": 2, "blocked": 3}
STRETCH_OPEN, STALL = 1, 2
CARRIED, OPEN = 1, 2
MS = 1_000_000


def coded(text):
    return (text if isinstance(text, bytes) else text.encode()).hex()


def folded(letters):
    return ";".join(f"fn_{letter}" for letter in letters.lower())


class Script:
    """See tests/programs/data/scripted_log.c. Starts with one process and its thread 0."""

    def __init__(self, end=-1):
        self.lines, self.kinds, self.processes, self.threads, self.last_id = [], [], 0, 0, 0
        self.frames = 0
        self.thread(self.process(100, end), 100, "main")

    def add(self, *words):
        self.lines.append(" ".join(map(str, words)) + "\n")

    def kind(self, name, unit, sampling=OWN, period=0):
        self.kinds.append(name)
        self.add("kind", coded(name), coded(unit), sampling, period)
        return self

    def builtin_kinds(self, heap_interval=1, wait_threshold=0):
        self.kind("cpu", "nanoseconds", CPU, MS).kind("alloc", "bytes", HEAP, heap_interval)
        self.kind("mutex", "nanoseconds", WAIT, wait_threshold)
        return self.kind("block", "nanoseconds", WAIT, wait_threshold)

    def process(self, pid, end=-1, command="server"):
        self.add("process", pid, end, coded(command))
        self.processes += 1
        return self.processes - 1

    def thread(self, process, tid, name, labels=()):
        texts = [coded(text) for pair in dict(labels).items() for text in pair]
        self.add("thread", process, tid, coded(name), *texts)
        self.threads += 1
        return self.threads - 1

    def frame(self, *words):
        self.add(*words)
        self.frames += 1
        return f"[{self.frames - 1}]"

    def python(self, code, line, first=False):
        """A part of a stack: a code object at a line. The first that an interpreter's loop runs
        takes the place of the native frame below it, which a stack has right after it."""
        offset = next(start for start, _, number in code.co_lines() if number == line)
        return self.frame("python", coded(code.co_qualname), coded(code.co_filename),
                          code.co_firstlineno, code.co_linetable.hex(), offset // 2 + 1, int(first))

    def gil(self):
        return self.frame("python", coded("[waiting for the GIL]"), "", 0, "", 0, 0)

    def generated(self, name):
        return self.frame("generated", coded(name))

    def library(self, path, letter):
        return self.frame("library", coded(str(path)), letter)

    def event(self, kind, stack, time, value, thread=0, flags=0, skip=0, stretch=0):
        """Returns an allocation's id."""
        has_id = kind in ("alloc", "mapped") or flags & OPEN
        self.last_id += bool(has_id)
        self.add("event", self.kinds.index(kind), thread, stack, time, value,
                 self.last_id if has_id else 0, flags, skip, stretch)
        return self.last_id

    def wall(self, state, stack, time, value, reason="", **options):
        kind = (state, reason)
        if kind not in self.kinds:
            self.kinds.append(kind)
            self.add("kind", coded("wall"), coded("nanoseconds"), WALL, MS, STATES[state], coded(reason))
        self.event(kind, stack, time, value, **options)

    def stretch(self, serial, name, start, duration, id=0, parent=0, thread=0, flags=0):
        self.add("stretch", thread, serial, parent, start, duration, id, flags, coded(name))

    def stall(self, start, duration, thread=0, flags=0):
        self.stretch(0, "", start, duration, thread=thread, flags=flags | STALL)

    def free(self, allocation, time):
        self.add("free", allocation, time)

    def mark(self, time, name):
        self.add("mark", time, coded(name))

    def loss(self, reason, count, *times):
        self.add("loss", coded(reason), count, *times)
        return self

    def usage(self, time, cpu=0, anonymous=0, process=0, threads=1):
        self.add("usage", process, time, cpu, anonymous, anonymous, threads)


def protobuf_fields(data):
    """(number, value) for each varint or length-delimited field."""
    at = 0

    def varint():
        nonlocal at
        value = shift = 0
        while True:
            byte, at = data[at], at + 1
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                return value

    while at < len(data):
        tag, value = varint(), varint()
        if tag & 7 == 2:
            value, at = data[at:at + value], at + value
        yield tag >> 3, value


class ScriptedScenario(Scenario):
    writer_name = "scripted_log"  # it is also the module of the frames in its logs

    @classmethod
    def setUpClass(cls):
        folder = Path(tempfile.mkdtemp(prefix="stackreel-test-"))
        cls.addClassCleanup(shutil.rmtree, folder)
        cls.writer = folder / cls.writer_name
        compile_program(["gcc", "-O1", "-g", "-D_GNU_SOURCE", f"-I{ROOT}",
                         PROGRAMS / "data" / "scripted_log.c", LIBRARY_DIR / "libformat.a",
                         LIBRARY_DIR / "libcommon.a", "-llz4", "-lz", "-lm"], cls.writer, folder)
        cls.writer.chmod(0o755)

    def write_log(self, script, end, name="run.reel", host="web1", size=64 << 20, last="finish",
                  writer=None):
        self.execute(writer or self.writer, name, host, size,
                     input="".join(script.lines) + f"{last} {end}\n")

    def analyze(self, script, end, **options):
        self.write_log(script, end, **options)
        return self.stackreel("analyze", "run.reel", "-o", "run.db")

    def exported(self, *arguments, source="run.db"):
        """A folded export, as a dictionary."""
        text = self.stackreel("export", source, "--format", "folded", "-o", "-", *arguments).stdout
        lines = [line.rsplit(" ", 1) for line in text.splitlines()]
        self.assertEqual(len(lines), len(dict(lines)), "a stack has two lines")
        return {stack: int(value) for stack, value in lines}

    def totals(self, kind, **options):
        return dict(self.rows("select folded, sum(value) from totals join stacks using (stack_id)"
                              " where kind = ? group by 1", kind, **options))

    def pprof(self, *files):
        """Go's reading of exports: its text, its sample types, and each sample's values."""
        text = self.execute("go", "tool", "pprof", "-raw", *files).stdout
        types, *lines = text.split("Samples:\n")[1].split("Locations\n")[0].splitlines()
        rows = [re.match(r"([-\d ]+):", line) for line in lines]
        return text, types.split(), [[int(n) for n in row[1].split()] for row in rows if row]

    def raw_fields(self, name, number):
        """One field of an export as it is in the file, before a reader merges anything."""
        data = gzip.decompress((self.dir / name).read_bytes())
        return [value for found, value in protobuf_fields(data) if found == number]

    def assertRefused(self, *arguments, status=1, saying, **options):
        """One line on standard error, and nothing on standard output."""
        result = self.stackreel(*arguments, status=status, **options)
        self.assertEqual(result.stdout, "")
        self.assertEqual(len(result.stderr.splitlines()), 1, result.stderr)
        self.assertRegex(result.stderr, f"^stackreel: .*{saying}")
