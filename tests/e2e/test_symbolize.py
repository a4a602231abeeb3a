"""`stackreel symbolize`, against llvm-symbolizer and Go's own tables."""

import os
import random
import re

from harness import MACHINE, PROGRAMS, STACKREEL
from symbolizers import Symbolizers

LIBC = f"/lib/{MACHINE}-linux-gnu/libc.so.6"


class Symbolize(Symbolizers):
    def addresses(self, binary, count):
        sections = self.execute("readelf", "-SW", binary).stdout
        start, size = (int(word, 16) for word in
                       re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", sections).groups())
        return [start + offset for offset in random.Random(3).sample(range(size), min(count, size))]

    def assertAgreesWithLlvm(self, binary, count):
        addresses = self.addresses(binary, count)
        pairs = list(zip(self.ours(binary, addresses), self.llvm(binary, addresses), strict=True))

        def share(view):
            return sum(view(ours) == view(theirs) for ours, theirs in pairs) / len(pairs)

        self.assertGreater(sum(len(theirs) > 1 for _, theirs in pairs), len(pairs) / 20)
        self.assertGreaterEqual(share(len), 0.999)
        self.assertGreaterEqual(share(lambda chain: [f[1:] for f in chain if f[2]]), 0.99)

    def test_python_agrees_with_llvm(self):
        self.assertAgreesWithLlvm(os.path.realpath("/usr/bin/python3"), 20000)

    def test_libc_agrees_with_llvm(self):
        self.assertAgreesWithLlvm(LIBC, 20000)

    def test_a_stripped_go_program_reads_as_its_dwarf_did(self):
        for mode in ("exe", "pie"):
            self.execute("go", "build", f"-buildmode={mode}", "-o", "whole",
                         PROGRAMS / "stacks/wrappers.go",
                         env={"GOCACHE": str(self.dir / "cache"), "GOPROXY": "off"})
            self.execute("strip", "whole", "-o", "stripped")
            addresses = self.addresses("whole", 3000)
            pairs = [(a, b) for a, b in zip(self.ours("stripped", addresses),
                                            self.llvm("whole", addresses)) if a[0][2]]
            same = sum([f[1:] for f in a] == [f[1:] for f in b] for a, b in pairs)
            self.assertGreater(len(pairs), 2700)
            self.assertGreaterEqual(same, 0.99 * len(pairs))

            # Go 1.26 leaves the start of the code out of the table's header.
            image = bytearray((self.dir / "stripped").read_bytes())
            header = re.search(rb"[\xf0\xf1]\xff\xff\xff\0\0\x01\x08", image).start()
            image[header + 24:header + 32] = bytes(8)
            (self.dir / "newer").write_bytes(image)
            self.assertEqual([frames for frames in self.ours("newer", addresses) if frames[0][2]],
                             [ours for ours, _ in pairs])

    def test_glibc_has_its_public_names(self):
        names = ["malloc", "free", "read", "puts", "qsort_r", "pthread_mutex_lock", "clock_gettime",
                 "pthread_cond_wait", "__libc_start_main", "_exit"]
        table = self.execute("nm", "-D", LIBC).stdout
        addresses = [int(re.search(rf"(\w+) \w {name}@@", table)[1], 16) for name in names]
        self.assertEqual([chain[-1][0] for chain in self.ours(LIBC, addresses)], names)

    def test_input_as_people_give_it(self):
        clean = self.stackreel("symbolize", LIBC, input="0x30000\n0x1\n").stdout
        self.assertTrue(clean.endswith("\n0x1\t0\tlibc.so.6+0x1\t\t0\n"), clean)
        for encoding in ("utf-8-sig", "utf-16"):
            (self.dir / "in").write_bytes("  30000\r\n\r\n0X0001".encode(encoding))
            with open(self.dir / "in") as source:
                self.assertEqual(self.stackreel("symbolize", LIBC, stdin=source).stdout, clean)
        for word in ("main", "-1", "0x", "1" * 17):
            result = self.stackreel("symbolize", LIBC, input="1\n" * 50000 + f"\n{word}\n",
                                    status=1)
            self.assertIn(f"input:50002: expected a hexadecimal address, not '{word}'",
                          result.stderr)
        self.assertIn("not an ELF file", self.stackreel("symbolize", __file__, status=1).stderr)
        self.stackreel("symbolize", status=2)

    def test_each_line_is_answered_at_once(self):
        process = self.start("timeout", "60", STACKREEL, "symbolize", LIBC)
        process.stdin.write("1\n")
        process.stdin.flush()
        self.assertEqual(process.stdout.readline(), "0x1\t0\tlibc.so.6+0x1\t\t0\n")

    def test_damaged_dwarf_never_crashes(self):
        program = self.compile("stacks/clock.c")
        text = "".join(f"{address:x}\n" for address in self.addresses(program, 300))
        clean, generator = program.read_bytes(), random.Random(5)
        sections = self.execute("readelf", "-SW", program).stdout
        start = int(re.search(r"\.debug_info +\w+ +\w+ (\w+)", sections)[1], 16)
        for _ in range(150):
            damaged = bytearray(clean)
            for _ in range(generator.choice([1, 10, 100])):
                damaged[generator.randrange(start, len(clean))] = generator.randrange(256)
            program.write_bytes(damaged)
            result = self.stackreel("symbolize", program, input=text, status=None, timeout=20)
            self.assertIn(result.returncode, (0, 1), result.stderr)
