"""The functions that Go's two compilers make up are removed as their runtimes remove them."""

from harness import LINK_SHARED, PROGRAMS
from stack_scenarios import StackScenario

MAIN = "runtime.main;main.main"
GCCGO_EVENTS = {
    1: f"{MAIN};main.through_stub;main.till.Ring;main.note",
    2: f"{MAIN};main.through_stub",
    3: f"{MAIN};main.throughMethodValue;main.till.Ring;main.note",
    4: f"{MAIN};main.throughMethodValue",
    5: f"{MAIN};main.throughDefer;main.recovering;main.note",
    6: f"{MAIN};main.throughDefer",
    7: "runtime.kickoff;main.inGoroutine",
    8: MAIN + ";main.grow" * 151,
    9: MAIN + ";main.grow",
}


class Go(StackScenario):
    def test_gccgo_calls_the_c_api_through_its_artifacts(self):
        for flags in (["-O0", "-g"], ["-O2", "-g"], ["-O0", "-g0"]):
            with self.subTest(flags=flags):
                self.execute("gccgo", *flags, PROGRAMS / "stacks/scenarios_gccgo.go", "-o",
                             "program", *LINK_SHARED)
                self.profile("./program", record=["-e", "none"])
                self.assertEqual(self.stacks(), GCCGO_EVENTS)
                self.assertEqual(self.rows("select distinct ending from stacks"), [("root",)])
                if "-O0" in flags:
                    (self.dir / "all.rules").write_text("keep *")
                    self.stackreel("analyze", "run.reel", "-o", "run.db", "--rules", "all.rules")
                    for artifact in (";__morestack;", "..stub;", "..thunk", "..r;"):
                        self.assertIn(artifact, "".join(self.stacks().values()))

    def test_gc_wrappers_go_as_the_runtime_reports_them(self):
        environment = {"GOCACHE": str(self.dir / "cache"), "GOPROXY": "off", "CGO_ENABLED": "0"}
        for flags, source in (([], "dwarf"), (["-ldflags=-s -w"], "gopclntab")):
            with self.subTest(flags=flags):
                self.execute("go", "build", *flags, "-o", "program",
                             PROGRAMS / "stacks/wrappers.go", env=environment)
                reported = set(self.profile("./program").stdout.split())
                found = self.rows("select folded from stacks where leaf = 'main.spin'")
                self.assertEqual({folded for folded, in found},
                                 {stack + ";main.spin" for stack in reported})
                self.assertEqual(self.value("select debug_info from modules "
                                            "where module = 'program'"), source)
