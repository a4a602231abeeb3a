"""Random sequences of signal, mask, sleep, jump, fork and exec calls show the same when recorded.

STACKREEL_SEEDS is a number of seeds, or a range such as 17-17.
"""

import itertools
import os

from comparison import FULL, SETTINGS, TIMEOUT, USERS, Comparison, is_sampled, link_public
from truth import build

FIRST, _, LAST = os.environ.get("STACKREEL_SEEDS", "400" if FULL else "30").rpartition("-")
SEEDS = range(int(FIRST or 1), int(LAST) + 1)


def by_seed(lines):
    return {seed: list(group)
            for seed, group in itertools.groupby(lines, lambda line: line.split()[1])}


def first_difference(alone, recorded):
    pairs = list(itertools.zip_longest(alone, recorded, fillvalue="nothing"))
    at = next(index for index, (left, right) in enumerate(pairs) if left != right)
    return "\n".join([*(f"  both:     {line}" for line in alone[max(at - 3, 0):at]),
                      f"  alone:    {pairs[at][0]}", f"  recorded: {pairs[at][1]}"])


class Differential(Comparison):
    def assertSameLines(self, alone, recorded):
        alone, recorded = by_seed(alone), by_seed(recorded)
        self.assertTrue(alone, "the program printed nothing to compare")
        seeds = [seed for seed in alone if alone[seed] != recorded.get(seed)]
        if seeds:
            steps = (first_difference(alone[seed], recorded.get(seed, [])) for seed in seeds[:3])
            self.fail(f"seeds {', '.join(seeds)} differ\n" + "\n\n".join(steps))

    def test_under_record(self):
        self.compare(build("hosts/random_calls.c"), "seeds", SEEDS[0], SEEDS[-1], check=is_sampled,
                     timeout=TIMEOUT + len(SEEDS))

    def test_recording_itself(self):
        seeds = SEEDS[:len(SEEDS) // 4 + 1]
        command = (build("hosts/random_calls.c", "-DLINKED", *link_public()), "seeds", seeds[0],
                   seeds[-1])
        alone = self.run_alone((), *command, timeout=TIMEOUT + len(seeds))
        for setting in SETTINGS:
            with self.subTest(str(setting)):
                run = self.run_alone(USERS[setting.user], *command,
                                     f"--cpu-clock {setting.clock} --hz 5000",
                                     timeout=TIMEOUT + len(seeds))
                self.assertSameLines(alone.facts.behaviour, run.facts.behaviour)
