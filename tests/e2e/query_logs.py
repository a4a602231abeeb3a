"""Scripted logs for the corners of the ready queries, beside busy_server.py. Values are drawn at
random, so that no two rows tie."""

import itertools
import random

from mixed_profile import MixedScript
from scripted import MS, STRETCH_OPEN, Script

END = 1000 * MS
ODD_TEXT = "it's \\ \"a\"\t{db} :kind -- `é`\n/*"


def event_loops():
    """Loops with stalls that nest, stay open and hold idle waits, and loops with samples alone."""
    chance, script = random.Random(3), Script()
    for number in range(6):
        thread = script.thread(0, 110 + number, f"pool-{number}", {"route": "/a"})
        time, starts = chance.randrange(MS), []
        while time < END - 30 * MS:
            state, reason = chance.choice([("running", ""), ("running", ""), ("runnable", ""), ("blocked", "fsync"),
                                           ("blocked", "epoll_wait"), ("blocked", "poll"), ("blocked", "accept")])
            length = chance.randrange(MS, 20 * MS)
            script.wall(state, chance.choice(["ab", "abc", "ad"]), time, length, reason, thread=thread)
            starts.append(time + chance.randrange(1, MS))
            time += length
        for first in range(0, len(starts) - 12, 12) if number % 2 else ():
            start, inner_start, inner_end, end = sorted(chance.sample(starts[first:first + 12], 4))
            script.stall(inner_start, inner_end - inner_start, thread)
            script.stall(start, end - start, thread)
        if number == 1:
            script.stall(starts[len(starts) // 2], END - starts[len(starts) // 2], thread, STRETCH_OPEN)
        if number == 4:
            script.stall(0, 0, thread)
    return script


def nested_spans(depth):
    """Requests inside requests, some of them resumed, and one that never ends."""
    chance, script, serials = random.Random(depth), Script(), itertools.count(1)

    def enter(start, level, parent):
        serial, own = next(serials), chance.randrange(MS // 10, MS)
        script.wall("running", chance.choice(["ab", "aB", "ac"]), start, own, stretch=serial)
        end = enter(start + own, level + 1, serial) if level < depth else start + own
        script.stretch(serial, chance.choice(["request", "query"]), start, end - start, parent=parent,
                       id=chance.choice([0, 0, serial // (2 * depth) + 1]))
        return end

    for start in range(MS, END - 100 * MS, 50 * MS):
        enter(start, 1, 0)
    script.stretch(next(serials), "request", END - 3 * MS, 3 * MS, flags=STRETCH_OPEN)
    return script


def many_marks():
    chance, script, blocks = random.Random(6), Script().builtin_kinds(), []
    for time in range(0, END, END // 4000):
        if time:
            script.mark(time, f"step {chance.randrange(4)}")
        if blocks and chance.random() < 0.7:
            script.free(blocks.pop(chance.randrange(len(blocks))), time + chance.randrange(2))
        blocks.append(script.event("alloc", chance.choice(["ab", "ac"]), time + 2, chance.randrange(1, 9999)))
    return script


def python_service(scenario):
    """Managed frames, texts that need quoting, waits and blocks that were sampled, and a leak."""
    chance, script = random.Random(4), MixedScript(scenario).with_cpu_time()
    script.kinds.append("sampled")
    script.add("kind", b"mutex".hex(), b"nanoseconds".hex(), 3, 5 * MS)
    thread = script.thread(0, 101, ODD_TEXT[:15], {"route": ODD_TEXT})
    script.mark(0, ODD_TEXT)
    stacks = [script.in_serve(4) + "b", script.in_serve(5) + "bc", "a" + script.generated(ODD_TEXT)]
    for serial, start in enumerate(range(10 * MS, END - 20 * MS, 20 * MS), 1):
        place = {"thread": thread, "stretch": serial}
        length = chance.randrange(MS, 9 * MS)
        script.event("cpu", chance.choice(stacks), start, length, **place)
        script.event("alloc", chance.choice(stacks), start, chance.randrange(1, 50000), **place)
        script.event("sampled", chance.choice(stacks), start, length, **place)
        script.wall("blocked", chance.choice(stacks), start, length, "futex", **place)
        script.stretch(serial, ODD_TEXT, start, length, thread=thread)
        script.stall(start, length, thread)
    return script


def wrapping_log():
    """In a ring of the least size, it begins amid a long wait and with blocks from before."""
    chance, script = random.Random(5), Script().builtin_kinds()
    script.mark(0, "steady")
    script.free(script.event("alloc", "ae", MS, 7777), MS + 1)
    carried = script.event("alloc", "ad", 2 * MS, 123456)
    for step in range(12000):
        script.event("cpu", chance.choice(["ah", "ahg", "agh", "aHHg"]), 3 * MS + 75000 * step + chance.randrange(9999),
                     chance.randrange(1, 1 << 20))
        if step % 500 == 0:
            script.add("flush", 3 * MS + 75000 * step + 10000)
    script.free(carried, 950 * MS)
    script.event("block", "ac", 5 * MS, 960 * MS)
    script.wall("blocked", "ac", 5 * MS, 961 * MS, "read", thread=script.thread(0, 101, "pool-1"))
    return script
