"""The scenario programs of tests/programs/stacks, and the stacks that their source shows."""

from harness import LINK_SHARED, PROGRAMS, Scenario

FAR = PROGRAMS / "stacks" / "scenarios_far.c"
EXACT_HEAP = ["-e", "heap", "--heap-interval", "1", "--lossless"]

# By the value of the event; the C library's frames are left out.
C_EVENTS = {
    1: "main;inlining",
    2: "main;inlining;note_twice_removed;note",
    3: "main;inlining;note_twice_removed",
    4: "main;inlining",
    5: "",
    6: "main;look_up;on_hit",
    7: "main;look_up;on_hit",
    10: "main;tail_calls;first_jumper;second_jumper;inlined_jumper;namesake;note",
    11: "main;tail_calls;first_jumper;second_jumper",
    12: "main;tail_calls;far_entry;far_middle;namesake",
    13: "main;tail_calls;far_entry",
    14: "main;tail_calls;jumps_into_recorder",
    20: "main;clones;descend;descend;descend;descend",
    21: "main;clones;guarded",
    22: "main;clones;mostly_hot;complain",
    23: "main;clones;specialized",
    30: "main;unlocking",
    40: "main;callbacks;far_call_back;pointed_to;far_entry",
    41: "main;callbacks;on_signal",
    42: "main;callbacks;compare",
    43: "in_thread",
    50: "main;sr_record",
}
C_ALLOCATIONS = {70001: "main;allocating;far_allocate", 70002: "main;allocating"}


class StackScenario(Scenario):
    maxDiff = None

    def build_c(self, *flags, link=LINK_SHARED, **options):
        return self.compile("stacks/scenarios.c", FAR, *flags, *link, **options)

    def stacks(self, kind="step", module=None, values=None, **options):
        """Maps each event's value to its functions in `module`, or in all, from root to leaf."""
        events = self.rows("select raw_value, stack_id from events where kind = ?", kind, **options)
        found = {}
        for value, stack in events:
            if values is not None and value not in values:
                continue
            frames = self.rows("select function, module from stack_frames where stack_id = ? "
                               "order by position desc", stack, **options)
            folded = ";".join(function for function, name in frames
                              if function != "_start" and module in (None, name))
            self.assertEqual(found.setdefault(value, folded), folded, f"two stacks for {value}")
        return found

    def assertSourceStacks(self, module="scenarios", **options):
        self.assertEqual(self.stacks(module=module, **options), C_EVENTS)
        self.assertEqual([loss for loss in self.losses(**options) if loss.startswith("binary")], [])
