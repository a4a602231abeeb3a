"""Scripted logs with random events of every kind, and names that would break a careless statement."""

import random

from scripted import CARRIED, HOLD, MS, OPEN, STRETCH_OPEN, Script

MAPPING = 6
END = 1000 * MS
# As the command line takes them: the last character stands for a byte that is no UTF-8.
HOSTILE = "a'b\\\"`c\n--%s{db}\udcff"
THREADS = ["worker-1", "worker-2", "io", HOSTILE]
PHASES = ["warm-up", "steady", HOSTILE, "steady", "drain"]
SPANS = ["request", "query", HOSTILE]
OWN_KIND = "rows'\\"


def raw(text):
    return text.encode(errors="surrogateescape")


class RandomLog:
    """Times lie on a grid, so that many events meet each other and the ends of windows."""

    def __init__(self, seed, events, span_depth=2, own_wall=False):
        self.random = pick = random.Random(seed)
        self.script = script = Script().builtin_kinds(heap_interval=4096, wait_threshold=3 * MS)
        script.kind("holder", "nanoseconds", HOLD, MS).kind("mapped", "bytes", MAPPING)
        self.own_kinds = [OWN_KIND, "wall"] if own_wall else [OWN_KIND]
        for name in self.own_kinds:
            script.kind(name, "count")
        self.ends = {0: END}
        for pid, end in ((200, -1), (300, 600 * MS + self.time(100 * MS))):
            process = script.process(pid, end, raw(f"helper {HOSTILE}  "))
            for tid, name in enumerate(THREADS, pid):
                for labels in ({}, {"route": pick.choice(["cart", "a=b"])},
                               {"route": "cart", raw(HOSTILE): raw(HOSTILE)}):
                    self.ends[script.thread(process, tid, raw(name), labels)] = END if end < 0 else end
        self.stacks = ["".join(pick.choices("abcdeAB", k=pick.randint(1, 6))) for _ in range(25)]
        self.stacks += ["a" + script.generated(raw(name)) + leaf for name in ("jit", HOSTILE) for leaf in ("", "b")]
        self.records, self.serial, self.span_depth = [], 0, span_depth
        for number, name in enumerate(PHASES):
            self.at(100 * MS + 170 * MS * number + self.time(50 * MS), lambda now, name=name: script.mark(now, raw(name)))
        for second in range(10):
            self.at(100 * MS * second, lambda now: script.usage(now, now // 2, pick.randrange(1, 99) << 20))
        leak = script.event("alloc", "ad", 0, 50000)
        self.at(END, lambda now: script.add("event", script.kinds.index("alloc"), 0, "ad", 0, 50000, leak, CARRIED, 0))
        for _ in range(events // 5):
            self.add_work()
        self.at(END, lambda now: script.event("block", "ah", 900 * MS, 0, flags=OPEN))
        self.at(END, lambda now: script.stretch(self.serial + 1, "request", 950 * MS, 50 * MS, flags=STRETCH_OPEN))
        script.loss("cpu_samples_lost", 3, 500 * MS, 600 * MS)
        for now, write in sorted(self.records, key=lambda record: record[0]):
            write(now)

    def time(self, limit):
        return self.random.randrange(0, max(limit, 1), self.random.choice([10 * MS, MS, 1]))

    def at(self, now, write):
        self.records.append((now, write))

    def add_spans(self, thread, start, length):
        """Stretches inside one another. Returns their serials, after 0 for none."""
        serials = [0]
        for level in range(self.random.randint(0, self.span_depth)):
            self.serial += 1
            name = raw(SPANS[0] if not level else self.random.choice(SPANS))
            fields = (self.serial, name, start, length >> level, self.random.choice([0, 0, 1, 2, self.serial]), serials[-1])
            self.at(start + length, lambda now, fields=fields: self.script.stretch(*fields, thread=thread))
            serials.append(self.serial)
        return serials

    def add_work(self):
        thread = self.random.choice(list(self.ends))
        start = self.time(self.ends[thread] - MS)
        serials = self.add_spans(thread, start, self.time(min(80 * MS, self.ends[thread] - start)))
        for _ in range(5):
            now = start + self.time(min(80 * MS, self.ends[thread] - start))
            self.add_event(now, thread=thread, stretch=self.random.choice(serials))

    def add_event(self, now, **place):
        pick, script = self.random, self.script
        kind = pick.choice(["cpu", "cpu", "alloc", "alloc", "mapped", "mutex", "block", "wall time", "holder",
                            *self.own_kinds])
        stack, room = pick.choice(self.stacks), self.ends[place["thread"]] - now
        length = self.time(min(room, pick.choice([2 * MS, 400 * MS])))
        if kind in ("alloc", "mapped"):
            ids = []
            self.at(now, lambda now: ids.append(script.event(kind, stack, now, size, **place)))
            size = pick.choice([24, 1000, 4096, 65536])
            if pick.random() < 0.8:
                self.at(now + length, lambda now: script.free(ids[0], now))
        elif kind == "wall time":
            state, reason = pick.choice([("running", ""), ("runnable", ""), ("blocked", "futex"),
                                         ("blocked", "epoll_wait"), ("blocked", raw(HOSTILE))])
            self.at(now + length, lambda _: script.wall(state, stack, now, length + 1, reason, **place))
        elif kind in ("mutex", "block", "holder"):
            self.at(now + length, lambda _: script.event(kind, stack, now, length, **place))
        else:
            value = MS if kind == "cpu" else pick.randint(-5, 50)
            self.at(now, lambda now: script.event(kind, stack, now, value, **place))
