"""What tests/matrix/aarch64.sh checks of its cross-build from outside the emulated machine."""

import os
import re

from harness import LIBRARY_DIR, LINK_SHARED, STACKREEL
from stack_scenarios import StackScenario

TOOLS = "aarch64-linux-gnu-"
LARGEST_PAGE = 65536


class CrossBuilt(StackScenario):
    def readelf(self, *arguments):
        return self.execute(f"{TOOLS}readelf", "--wide", *arguments).stdout

    def test_the_files_load_with_any_size_of_page(self):
        for file in (STACKREEL, LIBRARY_DIR / "libstackreel.so"):
            alignments = re.findall(r"(?m)^ *LOAD .* (0x\w+)$", self.readelf("--segments", file))
            self.assertEqual({int(alignment, 16) for alignment in alignments}, {LARGEST_PAGE})

    def test_the_static_library_leaves_a_program_its_branch_protection(self):
        self.assertIn("AArch64 feature: BTI, PAC", self.readelf("--notes", LIBRARY_DIR / "libstackreel.a"))

    def test_recording_and_analyzing_with_pages_of_64_kib(self):
        """No kernel of Debian's has them. qemu-user reports them, and aligns mappings to them."""
        emulator = ("qemu-aarch64", "-p", LARGEST_PAGE, "-cpu", "max,pauth-impdef=on")
        program = self.build_c(f"--sysroot={os.environ['QEMU_LD_PREFIX']}", "-mbranch-protection=standard",
                               link=LINK_SHARED, compiler=f"{TOOLS}gcc")
        shown = self.execute(*emulator, "-E", "LD_SHOW_AUXV=1", program, "run.reel").stdout
        self.assertRegex(shown, rf"AT_PAGESZ: +{LARGEST_PAGE}\n")
        self.execute(*emulator, STACKREEL, "analyze", "run.reel", "-o", "run.db")
        self.assertSourceStacks()
