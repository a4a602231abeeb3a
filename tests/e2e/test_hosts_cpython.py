"""CPython's own tests of signals, threads and processes give the same results when recorded.

Each clock runs once. With STACKREEL_FULL=1 each runs as both users and at both rates.
"""

import concurrent.futures
import sys
from xml.etree import ElementTree

from comparison import FULL, SETTINGS, TIMEOUT, USERS, Comparison
from truth import HIGH_RATES, public_stackreel

# The longest comes first.
SUITES = ("test_signal", "test_subprocess", "test_threading", "test_os", "test_select")
RATES = {"default": (), "high": HIGH_RATES}
USUAL = {"root/auto high", "root/timer high", "user/signal high", "user/auto default"}
RECORDINGS = [(setting, rate) for setting in SETTINGS for rate in RATES
              if FULL or f"{setting} {rate}" in USUAL]
REPEATS = 5
AT_ONCE = 12  # the suites mostly sleep


def outcomes(run):
    """Each case's outcome, with the text of a failure."""
    results = {}
    for case in ElementTree.parse(run.dir / "results.xml").iter("testcase"):
        marks = [mark for mark in case if mark.tag in ("error", "failure", "skipped")]
        results[case.get("name")] = (marks[0].tag, marks[0].text) if marks else ("passed", "")
    return results


def differing(alone, recorded):
    absent = ("not run", "")
    return {name: (alone.get(name, absent), recorded.get(name, absent))
            for name in sorted({*alone, *recorded})
            if alone.get(name, absent)[0] != recorded.get(name, absent)[0]}


class CPython(Comparison):
    def run_suite(self, user, suite, recording=None, only=()):
        command = ("env", "HOME=/nonexistent", "/usr/bin/python3", "-m", "test", "--junit-xml",
                   "results.xml", *(f"--match={name}" for name in only), suite)
        options = dict(status=None, timeout=3 * TIMEOUT)
        if recording:
            setting, rate = recording
            run = self.run_recorded(USERS[user], setting.clock, *command, record=RATES[rate],
                                    **options)
            self.assertGreater(run.total("cpu", column="samples"), 0, "nothing was recorded")
        else:
            run = self.run_alone(USERS[user], *command, **options)
        self.assertTrue((run.dir / "results.xml").exists(),
                        "\n".join([*run.facts.behaviour[-10:], run.summary[-2000:]]))
        return outcomes(run)

    def assertSameOutcomes(self, suite, recording, alone, recorded):
        self.assertIn("passed", [outcome for outcome, _ in alone.values()])
        changed = differing(alone, recorded)
        # Some cases assume an idle machine, and the first runs shared it. A race of the recorder's
        # could pass one more run by luck, so there are several.
        suspects, user = list(changed), recording[0].user
        if suspects:
            print(f"running again, one at a time: {', '.join(suspects)}", file=sys.stderr)
            alone = self.run_suite(user, suite, only=suspects)
        for _ in range(REPEATS if suspects else 0):
            changed = differing(alone, self.run_suite(user, suite, recording, only=suspects))
            # Some allow the machine a millisecond, and so also fail now and then alone.
            for _ in range(4 * REPEATS):
                if changed:
                    unsteady = differing(alone, {**alone, **self.run_suite(user, suite, only=changed)})
                    changed = {name: pair for name, pair in changed.items() if name not in unsteady}
            if changed:
                self.fail("".join(f"\n{name}: {was} alone, {now} recorded\n{text or earlier}"
                                  for name, ((was, earlier), (now, text)) in changed.items()))

    def test_every_case_has_the_same_outcome(self):
        public_stackreel()  # made once, before threads ask for it
        alone, recorded = {}, {}
        with concurrent.futures.ThreadPoolExecutor(AT_ONCE) as pool:
            for suite in SUITES:
                for user in {setting.user for setting, _ in RECORDINGS}:
                    alone[suite, user] = pool.submit(self.run_suite, user, suite)
                for recording in RECORDINGS:
                    recorded[suite, recording] = pool.submit(self.run_suite, recording[0].user,
                                                             suite, recording)
        for (suite, (setting, rate)), future in recorded.items():
            with self.subTest(f"{suite} {setting} {rate}"):
                self.assertSameOutcomes(suite, (setting, rate), alone[suite, setting.user].result(),
                                        future.result())
