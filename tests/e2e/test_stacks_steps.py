"""What the five steps promise, on recorded programs: no guess, no lost callee, one row a stack."""

import re

from harness import LINK_SHARED, LINK_STATIC
from stack_scenarios import EXACT_HEAP, StackScenario


class Steps(StackScenario):
    def pprof_samples(self, kind):
        """Each sample of the export as (values, functions from the leaf), by `go tool pprof`."""
        self.stackreel("export", "run.db", "--kind", kind, "-o", "out.pb.gz")
        text = self.execute("go", "tool", "pprof", "-traces", "-unit=B",
                            "out.pb.gz").stdout
        samples = []
        for block in re.split(r"-+\+-+\n", text)[1:-1]:
            words = re.sub(r" \(inline\)|.*: .*", "", block).split()
            samples.append((int(re.match(r"\d+", words[0])[0]), words[1:]))
        return samples

    def analyze_with(self, rules, *options, **arguments):
        (self.dir / "my.rules").write_bytes(rules if isinstance(rules, bytes) else rules.encode())
        return self.stackreel("analyze", "run.reel", "-o", "run.db", "--rules", "my.rules",
                              *options, **arguments)

    def test_a_tail_call_is_never_guessed(self):
        for compiler in ("gcc", "clang"):
            with self.subTest(compiler=compiler):
                program = self.compile("stacks/unsure.c", *LINK_SHARED, compiler=compiler)
                self.profile(program, record=["-e", "none"])
                self.assertEqual(self.stacks(module="unsure"), {
                    1: "main;target", 2: "main", 3: "main;target", 4: "main;target",
                    5: "main;left_or_elsewhere;left;target"})
                self.assertEqual(self.losses()["skip_over_lost_tail_call"], 1)

    def test_a_skip_without_inline_data_is_counted(self):
        self.profile(self.compile("stacks/unsure.c", "-g0", *LINK_SHARED), record=["-e", "none"])
        self.assertEqual(self.losses()["skip_without_inline_data"], 1)

    def test_stacks_that_differ_only_in_skipped_frames_are_one_row(self):
        self.profile(self.build_c(), record=["-e", "none"])
        self.assertEqual(self.rows("select samples, value from totals join stacks using (stack_id) "
                                   "where leaf = 'unlocking'"), [(2, 60)])
        self.assertEqual([value for value, stack in self.pprof_samples("step")
                          if stack[0:1] == ["unlocking"]], [60])

    def record_callbacks(self):
        self.profile(self.compile("stacks/callbacks.c", "-lffi", *LINK_SHARED), record=EXACT_HEAP)

    def test_stacks_that_differ_only_in_pruned_frames_are_one_row(self):
        self.record_callbacks()
        query = ("select samples, value from totals join stacks using (stack_id) "
                 "where kind = 'alloc' and leaf = ? order by 2")
        self.assertEqual(self.rows(query, "pool_get"), [(1, 45000), (1, 45000)])
        self.analyze_with("prune kind=alloc pool_*\n")
        self.assertEqual(self.rows(query, "main"), [(2, 90000)])
        self.assertEqual([value for value, stack in self.pprof_samples("alloc")
                          if stack[0] == "main"], [90000])

    def test_a_match_in_mid_stack_erases_nothing(self):
        self.record_callbacks()
        before = self.stacks("alloc", values=[70001, 70002])
        self.assertRegex(before[70001], ";main;ffi_call;.*;called_through_ffi$")
        self.assertRegex(before[70002], ";main;qsort;qsort_r;.*;compare$")
        self.analyze_with("prune module=libffi* module=libc.so*\n")
        self.assertEqual(self.stacks("alloc", values=before), before)
        self.assertIn("called_through_ffi", [stack[0] for _, stack in self.pprof_samples("alloc")])
        self.analyze_with("drop module=libffi*\n")
        self.assertRegex(self.stacks("alloc")[70001], ";main;called_through_ffi$")

    def test_deep_stacks_are_whole_up_to_the_limit_and_marked_beyond(self):
        self.record_callbacks()
        self.assertEqual(self.stacks(module="callbacks"),
                         {1: "main" + ";descend" * 900, 2: ";".join(["descend"] * 1024)})
        self.assertEqual(self.rows("select ending from events join stacks using (stack_id) "
                                   "where kind = 'step' order by value"), [("root",), ("depth",)])
        self.assertEqual(sorted(stack.count("descend") for _, stack in self.pprof_samples("step")),
                         [900, 1024])

    def test_rules_drop_root_and_keep(self):
        self.profile(self.build_c(), record=["-e", "none"])
        self.analyze_with("drop *_jumper  # before the skip\nkeep first_*\nroot clones\n")
        stacks = self.stacks()
        self.assertRegex(stacks[10], ";main;tail_calls;first_jumper;namesake;note$")
        self.assertRegex(stacks[11], ";main;tail_calls$")
        self.assertEqual(stacks[21], "clones;guarded")

    def test_rules_are_read_as_people_save_them(self):
        self.profile(self.build_c(), record=["-e", "none"])
        text = "# mine\r\n\r\n\troot  \u201cclones\u201d"
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            self.analyze_with(text.encode(encoding))
            self.assertEqual(self.stacks()[21], "clones;guarded", encoding)
        before = (self.dir / "run.db").read_bytes()
        result = self.analyze_with("drop a\n\nprume b\n", status=1)
        self.assertIn("my.rules:3: unknown action 'prume'", result.stderr)
        self.assertEqual((self.dir / "run.db").read_bytes(), before)

    def test_explain_shows_raw_pcs_and_each_step(self):
        self.profile(self.build_c(), record=EXACT_HEAP)
        text = self.analyze_with("prune kind=alloc far_allocate\ndrop main\n", "--explain").stdout
        self.assertRegex(text, r"0x[0-9a-f]+  scenarios\+0x[0-9a-f]+  \(return address\)")
        self.assertRegex(text, r"far_allocate  scenarios_far.c:\d+  \(restored tail call\)"
                               r"  <- pruned by my.rules:1")
        self.assertRegex(text, r"main  scenarios.c:\d+  <- dropped by my.rules:2")
        self.assertRegex(text, r"note  scenarios.c:\d+  \(inlined\)  <- skipped")
        self.assertRegex(text, r"(?s)1\. expand.*2\. fix up.*3\. skip.*4\. prune.*5\. merge")

    def test_the_leaf_of_a_wait_is_the_code_that_waited(self):
        for flags in (["-O0"], ["-O2", "-D_FORTIFY_SOURCE=2"]):
            self.profile(self.compile("stacks/waits.cc", *flags, compiler="g++"))
            for kind, leaf in (("mutex", "take_turn"), ("block", "doze")):
                self.assertIn((leaf,), self.rows("select leaf from totals join stacks "
                                                 "using (stack_id) where kind = ?", kind))

    def test_what_the_recorder_calls_is_not_shown_as_the_programs_call(self):
        self.profile(self.compile("stacks/busy_heap.c"),
                     record=["-e", "cpu,heap", "--heap-interval", "4K"])
        callees = self.rows("select callee from call_totals "
                            "where kind = 'cpu' and caller = 'churn'")
        self.assertIn(("calloc",), callees)
        self.assertLessEqual({name for name, in callees}, {"calloc", "free"})

    def test_time_in_a_linked_in_recorder_is_its_callers(self):
        program = self.compile("stacks/busy_events.c", *LINK_STATIC)
        self.execute(program)
        for _ in ("with DWARF", "with symbols alone"):
            self.stackreel("analyze", "run.reel", "-o", "run.db")
            own, total = self.rows("select self, total from function_totals "
                                   "where kind = 'cpu' and function = 'emit'")[0]
            self.assertEqual(own, total)
            self.execute("strip", "--strip-debug", program)

    def test_cpu_stacks_have_public_names_and_no_stubs(self):
        self.profile(self.compile("stacks/clock.c"), record=["-e", "cpu"])
        functions = dict(self.rows("select function, self from function_totals"))
        self.assertGreater(functions["strlen"], 0)
        self.assertIn("clock_gettime", functions)
        self.assertEqual([name for name in functions if "@plt" in name or "__GI_" in name], [])
        self.assertIn(("__vdso_clock_gettime",), self.rows(
            "select distinct function from stack_frames where module = '[vdso]'"))
