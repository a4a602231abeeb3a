"""The slots and perf events feed one collector: one log, and one row for each process."""

from harness import LIBRARY_DIR, Scenario

COLLECTOR = [LIBRARY_DIR / f"lib{name}.a" for name in ("collector", "format", "common")]


class Together(Scenario):
    def test_cpu_from_outside_and_heap_from_inside_meet_in_the_same_processes(self):
        recorder = self.compile("sources/record_with_both.c", *COLLECTOR, "-lelf", "-llz4", "-lz",
                                "-lm")
        family = self.compile("sources/family.c")
        result = self.execute(recorder, "run.reel", LIBRARY_DIR / "libstackreel.so.1", family)
        self.assertIn("samples by signal: 0\n", result.stderr)
        self.stackreel("analyze", "run.reel", "-o", "run.db")

        roles = [line.split() for line in result.stdout.splitlines()]
        self.assertEqual([role[1] for role in roles], ["as_parent", "as_child", "after_exec"])
        self.assertEqual(self.rows("select pid, command from processes order by start_ns"),
                         [(int(roles[0][0]), str(family)), (int(roles[1][0]), str(family)),
                          (int(roles[2][0]), f"{family} again")])
        total = """select e.pid, sum(e.value) from events e join stacks s using (stack_id)
                   where e.kind = ? and s.ending = 'root' and s.folded glob ? group by 1"""
        for pid, role, size, spun_ns in roles:
            with self.subTest(role):
                self.assertEqual(self.rows(total, "alloc", f"*;main;{role}"),
                                 [(int(pid), int(size))])
                [(sampled_pid, sampled_ns)] = self.rows(total, "cpu", f"*;main;{role};spin*")
                self.assertEqual(sampled_pid, int(pid))
                self.assertWithin(sampled_ns, int(spun_ns), 0.05)
        self.assertEqual(self.losses().keys() - {"cpu_unsampled_ns", "attach_stack_too_large"},
                         set())
