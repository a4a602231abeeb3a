"""An event that a signal handler leaves by longjmp does not cost the later ones."""

from harness import LINK_SHARED, Scenario


class JumpOut(Scenario):
    def test_later_events_are_recorded(self):
        self.profile(self.compile("jump_out.c", *LINK_SHARED), record=("-e", "none", "--lossless"))
        self.assertEqual(self.losses(), {})
        self.assertEqual(self.rows("""select leaf, value from totals join stacks using (stack_id)
                                      where kind = 'counted'"""), [("main", 1000)])
        self.assertEqual(self.rows("select distinct leaf, raw_value from events join stacks "
                                   "using (stack_id) where kind = 'noise'"), [("main", 1)])
