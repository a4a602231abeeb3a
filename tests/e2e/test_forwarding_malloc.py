"""A program's own malloc hides its heap only if it is a whole allocator."""

from harness import Scenario


class ForwardingMalloc(Scenario):
    def test_the_heap_is_recorded_through_it(self):
        result = self.profile(self.compile("forwarding_malloc.c", "-fno-builtin"),
                              record=("-e", "heap", "--heap-interval", "1", "--lossless"))
        self.assertEqual(self.losses(), {})
        self.assertEqual(self.value("""select total from function_totals
            where kind = 'inuse' and function = 'keep_every_other'"""), int(result.stdout))
