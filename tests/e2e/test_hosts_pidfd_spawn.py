"""Children of pidfd_spawn are followed, and the call exists only where the C library has it."""

import ctypes
import unittest

from comparison import Comparison, is_sampled
from truth import build

LIBC_HAS_IT = hasattr(ctypes.CDLL("libc.so.6"), "pidfd_spawn")


class PidfdSpawn(Comparison):
    def follow_children(self):
        def check(run):
            self.assertIn(f"pidfd_spawn found: {LIBC_HAS_IT:d}", run.facts.behaviour)
            children = run.value("select count(*) from processes where command like '% child'")
            self.assertEqual(children, 3)
            self.assertNotIn("exec_not_followed", run.losses())
            is_sampled(run)

        self.compare(build("hosts/pidfd_spawn.c"), "parent", check=check)

    @unittest.skipUnless(LIBC_HAS_IT, "pidfd_spawn needs glibc 2.39")
    def test_children_are_followed_even_with_an_empty_environment(self):
        self.follow_children()

    @unittest.skipIf(LIBC_HAS_IT, "this C library has pidfd_spawn")
    def test_a_program_that_looks_for_it_in_an_older_library_finds_none(self):
        self.follow_children()
