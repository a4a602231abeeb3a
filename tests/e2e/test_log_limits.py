"""Small logs that would unfold without bound are refused, under a cap on memory and time."""

import resource
import unittest

import log_format as page
from harness import Scenario
from log_format import make_log, record
from test_log_format import DEEPEST, END, OPENING


class CappedLogs(Scenario):
    def refuse(self, log, cause):
        def cap():
            resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
            resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

        self.assertLess(len(log), 1 << 20)
        (self.dir / "made.reel").write_bytes(log)
        result = self.stackreel("analyze", "made.reel", "-o", "run.db", status=1, preexec_fn=cap)
        self.assertRegex(result.stderr, rf"\A[^\n]*made\.reel [^\n]*{cause}[^\n]*\n\Z")
        self.assertEqual([path.name for path in self.dir.iterdir()], ["made.reel"])

    def test_stacks_that_unfold_to_gigabytes(self):
        distinct = (record(page.STACK, 1, 65535, 4 * 1, 1, pc) for pc in range(20000))
        self.refuse(make_log(OPENING + DEEPEST + b"".join(distinct) + END), "limit")

    def test_one_deep_stack_defined_a_million_times(self):
        again = record(page.STACK, 1, 65536, 0)
        self.refuse(make_log(OPENING + DEEPEST + again * 1000000 + END), "limit")

    def test_too_many_kinds(self):
        kinds = (record(page.KIND, 0, 0, str(number), "") for number in range(4096))
        self.refuse(make_log(OPENING + b"".join(kinds) + END), "4096 kinds")

    def test_too_many_loss_reasons(self):
        losses = (record(page.LOSS, 1, str(number)) for number in range(257))
        self.refuse(make_log(OPENING + b"".join(losses) + END), "256 reasons")

    def test_headers_that_each_ask_for_a_long_checksum(self):
        log = make_log(OPENING + END)
        header = log[160:188] + (260 << 10).to_bytes(4, "little") + log[192:196]
        self.refuse(log + header * 25000, "false blocks")


if __name__ == "__main__":
    unittest.main()
