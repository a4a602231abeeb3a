"""A wait's leaf is the code that waited, and not the library that it waited through."""

from harness import PROGRAMS, Scenario


class WaitLeaves(Scenario):
    def leaves(self, program):
        self.profile(program, record=["-e", "mutex,block", "--wait-threshold", "0"])
        return {leaf for leaf, in self.rows("select leaf from waits join stacks using (stack_id)")}

    def test_cxx(self):
        program = self.compile("names/waits.cc", "-O0", compiler="g++")
        self.assertEqual(self.leaves(program), {"locks", "awaits"})

    def test_rust(self):
        self.execute("/usr/bin/rustc", "-g", PROGRAMS / "names/waits.rs")
        self.assertLessEqual({"waits::parks", "waits::reads", "waits::writes"},
                             self.leaves("./waits"))
