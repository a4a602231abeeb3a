"""Model checks the slots, the rule cache and the live set with Spin. tests/model has the model.

STACKREEL_MODEL_DEEP=1 gives the scenarios deeper bounds, and prints the size of each search.
"""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import ROOT

DEEP = os.environ.get("STACKREEL_MODEL_DEEP") == "1"
MODEL = ROOT / "tests" / "model"
CHECKED = [*sorted(MODEL.glob("scenarios/*.c")), *(ROOT / "recorder" / name for name in (
    "host/message.c", "sources/slots/area.c", "unwind/rules.c", "host/interpose/live_set.c"))]
# The only changes to the product's code.
BOUNDS = {"recorder/common/shared.h": {"SMALL_SLOT_COUNT = 448": "SMALL_SLOT_COUNT = 2",
                                       "LARGE_SLOT_COUNT = 4": "LARGE_SLOT_COUNT = 0"},
          "recorder/sources/slots/intake.c": {"REWIND_LENGTH (8 << 10)": "REWIND_LENGTH 1"}}
# Nothing is inlined, so that an operation can be named by its function.
INSTRUMENTED = ("-Og", "-fno-inline", "-fno-builtin", "-fsanitize=thread",
                "--param=tsan-instrument-func-entry-exit=0", "-ffunction-sections",
                "-Dmemcpy=model_copy", "-Dmemmove=model_copy", "-Dclock_gettime=model_clock")

# As in memory.h and hooks.c.
LOAD, STORE, COMPARE_EXCHANGE, ADD, AND, OR = range(6)
ACQUIRE, RELEASE = 1, 2

RELAXED_GET, RELAXED_PUT = ("get", LOAD, ACQUIRE), ("put", STORE, RELEASE)
RELAXED = (RELAXED_GET, RELAXED_PUT)
WEAK, RACE = "weak outcome", "data race"

# The sequentially consistent operations keep only what the comments beside them say is needed.
SPARE = [("slot_replace", COMPARE_EXCHANGE, ACQUIRE), ("area_close", STORE, RELEASE),
         ("sr_claim_any", LOAD, ACQUIRE), ("claim_once", STORE, RELEASE),
         ("intake_collect", LOAD, ACQUIRE), ("intake_collect", STORE, RELEASE),
         ("sr_live_set_add", COMPARE_EXCHANGE, ACQUIRE | RELEASE), ("sr_live_set_add", OR, ACQUIRE),
         ("sr_live_set_remove", AND, ACQUIRE | RELEASE)]
NEEDED = [(("slot_claim", COMPARE_EXCHANGE, ACQUIRE), "slot_reuse", RACE),
          (("slot_claim", COMPARE_EXCHANGE, ACQUIRE), "slot_jump", RACE),
          (("slot_commit", STORE, RELEASE), "slot_reuse", RACE),
          (("slot_observe", LOAD, ACQUIRE), "slot_reuse", RACE),
          (("slot_replace", COMPARE_EXCHANGE, RELEASE), "slot_reuse", RACE),
          (("sr_rule_put", STORE, RELEASE), "rule_cache", RACE),
          (("sr_rule_in", LOAD, ACQUIRE), "rule_cache", RACE),
          (("sr_live_set_add", OR, RELEASE), "live_set", "a free is missed"),
          (("sr_live_set_remove", STORE, RELEASE), "live_set", "a free is missed"),
          (("sr_live_set_add", OR, RELEASE), "live_set_start", RACE),
          (("sr_live_set_remove", LOAD, ACQUIRE), "live_set_start", RACE)]


class MemoryOrders(unittest.TestCase):
    @classmethod
    def execute(cls, *command, **options):
        result = subprocess.run(command, cwd=cls.dir, capture_output=True, text=True, **options)
        assert result.returncode == 0, f"{command}\n{result.stdout}\n{result.stderr}"
        return result.stdout

    @classmethod
    def setUpClass(cls):
        cls.dir = Path(tempfile.mkdtemp(prefix="stackreel-test-"))
        cls.addClassCleanup(shutil.rmtree, cls.dir)
        for name, changes in BOUNDS.items():
            text = (ROOT / name).read_text()
            for old, new in changes.items():
                assert text.count(old) == 1, f"{name} no longer has {old}"
                text = text.replace(old, new)
            (cls.dir / name).parent.mkdir(parents=True)
            (cls.dir / name).write_text(text)

        gcc = ("gcc", "-g1", "-D_GNU_SOURCE", "-U_FORTIFY_SOURCE", "-fno-pie", "-I.", f"-I{ROOT}")
        objects = []
        for source in (*CHECKED, "recorder/sources/slots/intake.c"):
            objects.append(f"{len(objects)}.o")
            cls.execute(*gcc, *INSTRUMENTED, "-c", source, "-o", objects[-1])
        cls.execute("spin", "-a", MODEL / "search.pml")
        cls.execute(*gcc, "-DSAFETY", "-DNOREDUCE", "-DNOFAIR", "-DNOCOMP", "-w", "-c", "pan.c")
        cls.execute(*gcc, "-O2", "-no-pie", "-Wl,--gc-sections", *MODEL.glob("*.c"), "pan.o",
                    *objects, ROOT / "common" / "array.c", "-o", "pan")
        symbols = cls.execute("nm", "-S", "pan")
        cls.functions = re.findall(r"^(\w+) (\w+) [tT] (\w+)$", symbols, re.M)

    def ranges_of(self, function):
        ranges = [f"{int(start, 16)} {int(start, 16) + int(size, 16)}"
                  for start, size, name in self.functions if name == function]
        self.assertTrue(ranges, f"{function} is not in the checked code")
        return ranges

    def search(self, scenario, weakenings, deep=False):
        """Returns the first failure, or None after a complete search; and all that Spin printed."""
        weaken = " ".join(f"{where} {operation} {orders}" for function, operation, orders
                          in weakenings for where in self.ranges_of(function))
        output = self.execute("./pan", "-n", "-w26" if deep else "-w18",
                              env={"MODEL_SCENARIO": scenario, "MODEL_WEAKEN": weaken,
                                   "MODEL_DEEP": str(int(deep))}, timeout=3600 if deep else 300)
        failure = re.search(r"^failure: (.*)", output, re.M)
        self.assertIn(f"errors: {int(bool(failure))}\n", output)
        if not failure:
            self.assertNotRegex(output, "not completed|too small|out of memory|finished: 0")
        return failure and failure[1], output

    def with_lines(self, output):
        """Names each step of a counterexample by its place in the source."""
        def line_of(match):
            return self.execute("addr2line", "-fpse", "pan", hex(int(match[0], 16) - 1)).strip()
        return re.sub(r"(?<=the step at )0x\w+", line_of, output)

    def assert_fails_with(self, expected, scenario, weakenings=(), deep=False):
        with self.subTest(scenario=scenario, weakenings=weakenings):
            failure, output = self.search(scenario, weakenings, deep)
            if failure != expected:
                self.fail(f"expected {expected}, found {failure}\n{self.with_lines(output)}")
            if deep:
                print(scenario, *re.findall(r"\d\S* states, stored|time \S+ seconds", output))

    def assert_holds(self, *scenarios):
        for scenario in scenarios:
            self.assert_fails_with(None, scenario, SPARE, deep=DEEP)

    def test_the_model_reorders_what_arm_does(self):
        for scenario, weakenings in (("message_passing", [RELAXED_GET]),
                                     ("message_passing", [RELAXED_PUT]),
                                     ("store_buffering", RELAXED),
                                     ("load_buffering", RELAXED),
                                     ("load_buffering_with_one_copy", RELAXED),
                                     ("two_plus_two_stores", RELAXED)):
            self.assert_fails_with(WEAK, scenario, weakenings)
        self.assert_fails_with(RACE, "plain_message_passing", [RELAXED_GET])
        self.assert_fails_with(RACE, "plain_message_passing", [RELAXED_PUT])

    def test_the_model_keeps_the_orders_that_it_must(self):
        for scenario, weakenings in (("message_passing", []),
                                     ("plain_message_passing", []),
                                     ("load_buffering", [RELAXED_GET]),
                                     ("load_buffering", [RELAXED_PUT]),
                                     ("thin_air", RELAXED),
                                     ("read_coherence", RELAXED),
                                     ("atomicity", RELAXED)):
            self.assert_fails_with(None, scenario, weakenings)

    def test_slots(self):
        self.assert_holds("slot_reuse", "slot_rivals", "slot_signal", "slot_kill", "slot_jump",
                          "slot_kill_in_fork", "slot_seal")

    def test_rule_cache(self):
        self.assert_holds("rule_cache")

    def test_live_set(self):
        self.assert_holds("live_set", "live_set_start")

    def test_each_needed_order_is_missed_when_it_is_taken_away(self):
        for weakening, scenario, failure in NEEDED:
            self.assert_fails_with(failure, scenario, [*SPARE, weakening])

    def test_without_tags_a_thread_would_give_up_anothers_slot(self):
        self.assertIsNotNone(self.search("slot_jump_with_one_tag", ())[0])
