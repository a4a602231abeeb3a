"""Hosts whose stacks are small, foreign or wrongly described."""

from truth import AS_ROOT, AS_USER, MIB, Truth, build


class Stacks(Truth):
    def scenario(self, name, **options):
        self.host(build("hosts/stacks.c"), name, **options)

    def test_threads_of_minimum_stack_size(self):
        self.scenario("minimum_thread_stack")

    def test_a_small_signal_stack(self):
        for user in (AS_ROOT, AS_USER):
            self.scenario("small_signal_stack", check=self.assertCpuAccounted, user=user)

    def test_a_host_that_catches_its_own_stack_overflow(self):
        self.scenario("catches_overflow")

    def test_fibers_on_guarded_stacks(self):
        def check(facts):
            self.assertWithin(self.total("cpu", "fiber_work"), facts["fiber_work"], 0.15)
            self.assertEqual(self.total("alloc", "fiber_work"), 16 * 20 * MIB)
            self.assertEqual(self.rooted_share("alloc", "fiber_work"), 1)

        self.scenario("switches_fibers", check=check)

    def test_a_walk_that_outlasts_the_period_does_not_starve_the_host(self):
        for depth, hz in ((60000, 10000), (1, 50000)):
            with self.subTest(depth=depth, hz=hz):
                facts = self.measure(build("hosts/stacks.c"), "slow_to_walk", depth, timeout=30,
                                     record=("--max-depth", 65536, "--hz", hz))
                self.assertCpuAccounted(facts)
                self.assertGreater(self.total("cpu"), 0.8 * facts["cpu"])

    def assertRightOrMarked(self, facts):
        self.assertCpuAccounted(facts)
        self.assertEqual(self.total("alloc", "called_back"), facts["called_back"])
        for folded, ending in self.stacks("alloc", "called_back"):
            if ending != "unwind":
                self.assertRegex(folded, "main;.*call_with_junk;[^;]*;called_back$")

    def test_wrong_or_missing_unwind_information(self):
        self.scenario("wrong_cfi", check=self.assertRightOrMarked)

    def test_generated_code(self):
        self.scenario("generated_code", check=self.assertRightOrMarked)
