"""The recordings of tests/programs/processors/app.c on each processor, and what tools say of code."""

import re
import tarfile

from harness import ROOT
from symbolizers import Symbolizers

PROCESSORS = ("x86_64", "aarch64")


class WithFixtures(Symbolizers):
    def unpack(self, processor):
        with tarfile.open(ROOT / "tests" / "fixtures" / f"{processor}.tar.gz") as archive:
            (self.dir / processor).mkdir()
            for member in archive:
                (self.dir / processor / member.name).write_bytes(archive.extractfile(member).read())
        return self.dir / processor

    def analyze(self, path, *options, **more):
        """Without perf's cache and debuginfod, which might have the binaries."""
        return self.stackreel("analyze", path, "-o", "run.db", *options,
                              env={"HOME": str(self.dir), "DEBUGINFOD_URLS": ""}, **more)

    def stacks(self, *options):
        """Of run.db, root first, with their values."""
        lines = self.stackreel("export", "run.db", "--format", "folded", "-o", "-", *options).stdout
        return {stack: int(value) for stack, value in re.findall(r"(.*) (\d+)\n", lines)}

    def disassemble(self, binary):
        """By label, the address, mnemonic and operands of each instruction."""
        listing = self.execute("llvm-objdump", "-d", "--no-show-raw-insn", binary).stdout
        code, current = {}, []
        for line in listing.splitlines():
            if label := re.fullmatch(r"\w+ <([^$].*)>:", line):
                current = code.setdefault(label[1].removesuffix(".localalias"), [])
            elif parts := re.fullmatch(r" *([0-9a-f]+):\s+([a-z]\S*)\s*(.*)", line):
                current.append((int(parts[1], 16), parts[2], parts[3]))
        return code
