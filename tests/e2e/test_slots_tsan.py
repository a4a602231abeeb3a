"""The slot protocol's unit test under ThreadSanitizer."""

import shutil

from harness import ROOT, Scenario

SOURCES = ("tests/unit/test_slots.c", "recorder/sources/slots/intake.c", "recorder/common/shared.c",
           "common/array.c")


class SlotProtocol(Scenario):
    def run_sanitized(self, *flags, **options):
        self.execute("clang", "-O1", "-g", "-D_GNU_SOURCE", "-fsanitize=thread", *flags,
                     f"-I{ROOT}", *(ROOT / source for source in SOURCES), "-lcmocka", "-o", "slots")
        # ThreadSanitizer's fixed layout does not survive every kernel's address randomisation.
        return self.execute("setarch", "-R", "./slots", env={"TSAN_OPTIONS": "halt_on_error=1"},
                            **options)

    def test_has_no_race(self):
        self.assertNotIn("ThreadSanitizer", self.run_sanitized().stderr)

    def test_a_commit_without_release_would_be_seen(self):
        header = self.dir / "weak" / "recorder" / "common" / "slots.h"
        header.parent.mkdir(parents=True)
        shutil.copy(ROOT / "recorder" / "common" / "slots.h", header)
        header.write_text(header.read_text().replace("order_release", "order_relaxed"))
        self.assertIn("data race", self.run_sanitized("-Iweak", status=None).stderr)
