"""Pushes add up exactly, whatever fails and whenever. STACKREEL_PUSHES=100 gives the long form."""

import itertools
import os
import random
import signal
import time

from busy_server import END, busy_server
from pushing import Proxy, PushScenario
from scripted import MS

PUSHES = int(os.environ.get("STACKREEL_PUSHES", 8))
SEED = int(os.environ.get("STACKREEL_SEED", random.randrange(1 << 30)))
IMPATIENT = {"STACKREEL_CLICKHOUSE_TIMEOUT": "1"}


class Faults(PushScenario):
    def write_host(self, n):
        """It has a stack and a location of its own. Returns the log's name."""
        script = busy_server(seed=n)
        script.event("cpu", "a" + script.generated(f"only_in_{n}"), END - 1, MS)
        self.write_log(script, END, name=f"web{n}.reel", host=f"web{n}")
        return f"web{n}.reel"

    def assertAllAreWhole(self):
        """Each commit has as many samples in its events as it says, and its stacks."""
        said = self.commits("recording_id, sum(kinds.samples)", "array join kinds",
                            "and kinds.shape in ('flow', 'duration') group by recording_id")
        stored = self.committed("recording_id, sum(samples)", "event", "and context_id in (select context_id"
                                f" from {self.database}.context where kind != 'mapped') group by recording_id")
        self.assertLessEqual(set(said), set(stored))  # a push may still be running
        used = set(self.committed("distinct stack_id", "total"))
        self.assertLessEqual(used, set(self.sql("select stack_id from stack_all")))

    def test_each_insert_may_be_cut_lose_its_answer_or_land_late(self):
        logs = [self.write_host(n) for n in range(2)]
        self.push(logs[0])
        tries = {}

        def fate(request):
            if b"insert%20into%20" not in request:
                return None
            table = request.split(b"insert%20into%20")[1].split(b"_all")[0]
            fates = ["cut", "mute"] + ["late"] * (table in (b"event", b"recording"))
            return next(tries.setdefault(table, iter(fates)), None) if table != b"stall" else None
        proxy = Proxy(self, self.cluster.port(), fate)
        self.assertEnds(self.start_push(logs[1], address=proxy.address, env=IMPATIENT))
        self.assertLessEqual({b"context", b"total", b"stretch", b"event", b"stack", b"location", b"recording"},
                             set(tries))
        self.assertGreaterEqual(len(proxy.held), 2)
        proxy.release()
        self.assertHas(*logs)
        self.assertGreater(self.sql("select count() from event_all"), self.committed("count()", "event"))

    def test_a_shard_that_stays_away_fails_the_push(self):
        self.push(self.write_host(0))
        self.cluster.kill(2)
        result = self.push(self.write_host(1), "--retry", "200ms", status=1)
        self.assertRegex(result.stderr, r"^stackreel: warning: .*; trying again\nstackreel: clickhouse://.*\n$")
        self.cluster.start()
        self.assertHas("web0.reel")

    def test_pushes_with_kills_at_random_moments_add_up_exactly(self):
        chance, logs = random.Random(SEED), [self.write_host(0)]
        print(f"STACKREEL_SEED={SEED}")
        self.push(logs[0])
        began = time.monotonic()
        self.push(self.write_host(1))
        logs.append("web1.reel")
        usual = time.monotonic() - began
        faults = itertools.cycle(["push", "entry", "push", "twin", "shard", "push", "freeze", "both"])
        hits = 0
        for n, fault in zip(range(2, PUSHES + 2), faults):
            logs.append(self.write_host(n))
            pushers = [self.start_push(*logs[-2:], "--retry", "100s", env=IMPATIENT)
                       for _ in range(1 + (fault == "twin"))]
            time.sleep(chance.uniform(0, usual))
            hits += pushers[0].poll() is None
            if fault in ("push", "twin", "both"):
                pushers.pop(0).kill()
            if fault in ("entry", "shard", "both"):
                self.cluster.restart({"entry": 1, "shard": 2}.get(fault) or chance.choice([1, 2]))
            if fault == "freeze":  # the insert times out, and lands when the server wakes
                server = self.cluster.pid(chance.choice([1, 2]))
                os.kill(server, signal.SIGSTOP)
                try:
                    self.wait_until(lambda: pushers[0].poll() is not None or pushers[0].errors.read_text().count(
                        "trying again"), "a timeout")
                finally:
                    os.kill(server, signal.SIGCONT)
            self.assertAllAreWhole()
            for pusher in pushers or [self.start_push(*logs[-2:])]:
                self.assertEnds(pusher)
        print(f"{hits} of {PUSHES} faults came while the push ran")
        self.assertHas(*logs)
