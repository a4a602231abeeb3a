"""Random sequences of signal, mask, sleep, jump, fork and exec calls show the same when recorded.

STACKREEL_SEEDS is a number of seeds, or a range such as 17-17.
"""

import functools
import itertools
import os
import re
import sys

from comparison import FULL, SETTINGS, TIMEOUT, USERS, Comparison, is_sampled, link_public
from truth import build

FIRST, _, LAST = os.environ.get("STACKREEL_SEEDS", "400" if FULL else "30").rpartition("-")
SEEDS = range(int(FIRST or 1), int(LAST) + 1)
REPEATS = 3


def by_seed(lines):
    return {seed: list(group)
            for seed, group in itertools.groupby(lines, lambda line: line.split()[1])}


def first_difference(alone, recorded):
    """The lines before it, and each side's line."""
    pairs = list(itertools.zip_longest(alone, recorded, fillvalue="nothing"))
    at = next(index for index, (left, right) in enumerate(pairs) if left != right)
    return alone[:at], *pairs[at]


def describe(before, alone, recorded):
    return "\n".join([*(f"  both:     {line}" for line in before[-3:]),
                      f"  alone:    {alone}", f"  recorded: {recorded}"])


def may_be_reordered(before, *lines):
    """A tick that comes just as several pending signals are let in may change their order. Another
    signal's handler then begins first, or finds other signals pending. With a real-time signal
    queued twice only the mask may differ; that looks like a wrong mask, and is not excused."""
    pending = re.search(r"pending (\w+)$", before[-1]) if before else None
    handlers = [re.search(r": (?:handling|delivered: signal) (\d+).* pending (\w+)$", line)
                for line in lines]
    return (pending and int(pending[1], 16).bit_count() > 1 and all(handlers) and
            handlers[0].groups() != handlers[1].groups())


class Differential(Comparison):
    def assertSameLines(self, alone, recorded):
        alone, recorded = by_seed(alone), by_seed(recorded)
        self.assertTrue(alone, "the program printed nothing to compare")
        faults = {}
        for seed, lines in alone.items():
            if lines == recorded.get(seed):
                continue
            difference = first_difference(lines, recorded.get(seed, []))
            if not self.is_repeat and may_be_reordered(*difference):
                print(f"seed {seed} will run again:\n{describe(*difference)}", file=sys.stderr)
                self.to_repeat.add(int(seed))
            else:
                faults[seed] = describe(*difference)
        if faults:
            self.fail(f"seeds {', '.join(faults)} differ\n" + "\n\n".join(list(faults.values())[:3]))

    def run_seeds(self, compare, seeds):
        """A tick rarely changes the order of signals, so no seed may show that twice."""
        self.to_repeat, self.is_repeat = set(), False
        compare(seeds[0], seeds[-1], timeout=TIMEOUT + len(seeds))
        self.is_repeat = True
        self.assertLessEqual(len(self.to_repeat), 2 + len(seeds) // 100, self.to_repeat)
        for seed in sorted(self.to_repeat):
            for _ in range(REPEATS):
                compare(seed, seed)

    def test_under_record(self):
        self.run_seeds(functools.partial(self.compare, build("hosts/random_calls.c"), "seeds",
                                         check=is_sampled), SEEDS)

    def test_recording_itself(self):
        def compare(first, last, **options):
            command = (build("hosts/random_calls.c", "-DLINKED", *link_public()), "seeds", first, last)
            alone = self.run_alone((), *command, **options)
            for setting in SETTINGS:
                with self.subTest(str(setting)):
                    run = self.run_alone(USERS[setting.user], *command,
                                         f"--cpu-clock {setting.clock} --hz 5000", **options)
                    self.assertSameLines(alone.facts.behaviour, run.facts.behaviour)

        self.run_seeds(compare, SEEDS[:len(SEEDS) // 4 + 1])
