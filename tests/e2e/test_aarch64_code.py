"""AArch64's machine code as compilers and linkers write it, on any machine. The expected values
are llvm-objdump's, and the stacks are made up from its listing."""

import random
import re
import struct

import perf_files as made
from harness import PROGRAMS, ROOT
from processor_fixtures import WithFixtures

CLANG = ["clang", "--target=aarch64-linux-gnu", "-g", "-O2"]


class Code(WithFixtures):
    def stacks_of(self, binary, chains):
        """One stack for each chain of ELF addresses, leaf first."""
        headers = self.execute("llvm-readelf", "-lW", binary).stdout
        records = [made.mapping(7, int(address, 16), int(size, 16), binary, int(offset, 16)) for offset, address, size
                   in re.findall(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R.E", headers)]
        records += [made.sample(7, 9, number, chain) for number, chain in enumerate(chains, 1)]
        (self.dir / "perf.data").write_bytes(
            made.perf_file([made.event(made.CPU_CLOCK, "cpu-clock")], records, processor="aarch64"))
        self.analyze("perf.data")
        rows = self.rows("select value, function from events join stack_frames using (stack_id)"
                         " order by value, position desc")
        return [";".join(function for value, function in rows if value == number)
                for number in range(1, len(chains) + 1)]


class Decoder(Code):
    def test_branches_read_as_in_llvm(self):
        generator = random.Random(19)
        words = [generator.getrandbits(32) & ~0x1C000000 | 0x14000000 for _ in range(3000)]
        words += [generator.getrandbits(32) for _ in range(3000)]
        words += [0xD61F0000 | key << 24 | operation << 21 | form << 10 | 30 << 5 | modifier for key in (0, 1)
                  for operation in range(4) for form in range(4) for modifier in (0, 3, 31)]
        (self.dir / "words").write_bytes(struct.pack(f"<{len(words)}I", *words))
        (self.dir / "words.s").write_text('.incbin "words"')
        self.execute(*CLANG[:2], "-c", "words.s")
        self.execute("llvm-strip", "words.o")  # or a mapping symbol calls them data
        listing = self.execute("llvm-objdump", "-dz", "--mattr=+v8.8a", "--no-show-raw-insn", "words.o").stdout
        program = self.compile("processors/decode.c", ROOT / "common/arch/aarch64/decoder.c")
        with open(self.dir / "words") as source:
            ours = self.execute(program, stdin=source).stdout.splitlines()
        kinds = {"b": "jump", "bl": "call", **dict.fromkeys(["cbz", "cbnz", "tbz", "tbnz"], "branch")}
        seen = set()
        for word, answer, (mnemonic, operands) in zip(
                words, ours, re.findall(r"^ +\w+:\s+(\S+)(.*)", listing, re.M), strict=True):
            kind = "branch" if re.match(r"bc?\.", mnemonic) else kinds.get(mnemonic)
            expected = "indirect call" if mnemonic.startswith("blr") else "other"
            if kind:
                expected = f"{kind} {re.search(r'0x([0-9a-f]+) <', operands)[1]}"
            if mnemonic != "<unknown>":
                self.assertEqual(answer, expected, f"{word:08x}: {mnemonic}{operands}")
                seen.add(mnemonic)
        self.assertLessEqual({*kinds, "b.eq", "blr", "blraa", "blrabz", "br", "braa", "ret"}, seen)


class Linked(Code):
    def link(self, compiler, linker, *options):
        sources = PROGRAMS / "processors"
        flags = ["-c", "-fPIC", "-moutline-atomics", "-mbranch-protection=standard", "-fno-semantic-interposition"]
        self.execute(*compiler, *flags, sources / "far.c", sources / "part.c")
        self.execute(linker, "-shared", "part.o", "-o", "libpart.so")
        self.execute(linker, "far.o", "libpart.so", "-Ttext=0x500000", "--section-start=.far=0x20000000",
                     "--fix-cortex-a53-843419", "-o", "far", *options)
        return self.dir / "far"

    def check(self, *how):
        binary = self.link(*how)
        code = self.disassemble(binary)
        instructions = {address: (mnemonic, operands) for part in code.values() for address, mnemonic, operands in part}

        def target(address):
            return int(re.search(r"0x(\w+)", instructions[address][1])[1], 16)

        def branches(function, mnemonic):
            return [address for address, one, _ in code[function] if one == mnemonic]

        def through_to_branch(address):
            return [address] + ([] if instructions[address][0] in ("b", "br") else through_to_branch(address + 4))

        jumps_far, jumps_to_import, counts, meets_erratum = (call + 4 for call in branches("_start", "bl"))
        veneer = through_to_branch(target(jumps_to_import - 4))
        stub = through_to_branch(target(branches("meets_erratum", "b")[0]))
        self.assertEqual((len(stub), instructions[veneer[-1]][0]), (2, "br"))
        cases = [([code["near_leaf"][0][0], jumps_far], "_start;near_jumps_far;far_jumps_back;near_leaf"),
                 ([code["__aarch64_ldadd4_acq_rel"][1][0], branches("counts", "bl")[0] + 4, counts], "_start;counts")]
        cases += [([address, jumps_to_import], "_start") for address in veneer]
        cases += [([address, meets_erratum], "_start;meets_erratum") for address in stub]
        self.assertEqual(self.stacks_of(binary, [chain for chain, _ in cases]), [stack for _, stack in cases])

        # The entry of part_spin is the PLT's only one, and follows a header of 32 bytes.
        sections = self.execute("llvm-readelf", "-SW", binary).stdout
        start, size = (int(word, 16) for word in re.search(r" \.plt +\w+ +(\w+) \w+ (\w+)", sections).groups())
        names = [chain[0][0] for chain in self.ours(binary, list(range(start, start + size, 4)))]
        self.assertEqual(names, ["@plt"] * 8 + ["part_spin@plt"] * (size // 4 - 8))
        (self.dir / "plt.rules").write_text("keep *@plt")
        self.stacks_of(binary, [[start + 32, jumps_to_import]])
        self.analyze("perf.data", "--rules", "plt.rules")
        self.assertEqual(list(self.stacks()), ["_start;far_jumps_to_import;part_spin@plt"])


class Linkers(Linked):
    """two_builds.py has gcc and gold, which not every system has for AArch64."""

    def test_lld(self):
        self.check(CLANG, "ld.lld")
        self.check(CLANG, "ld.lld", "--pic-veneer", "-z", "force-bti", "-z", "pac-plt")

    def test_gnu_ld(self):
        self.check(CLANG, "aarch64-linux-gnu-ld")
        self.check(CLANG + ["-gdwarf-4"], "aarch64-linux-gnu-ld", "-z", "force-bti", "-z", "pac-plt")

    def test_outlined_functions(self):
        self.execute(*CLANG, "-Oz", "-nostdlib", "-static", "-fuse-ld=lld", "-Wl,-e,first",
                     PROGRAMS / "processors/outlined.c", "-o", "outlined")
        code = self.disassemble(self.dir / "outlined")
        call, operands = next((address, operands) for address, mnemonic, operands in code["second"] if mnemonic == "bl")
        fragment = code[re.search("<(OUTLINED_FUNCTION_.)>", operands)[1]]
        self.assertIn("<jumps>", fragment[-1][2])
        chains = [[pc, call + 4] for pc in (fragment[0][0], code["jumps"][0][0], code["leaf"][0][0])]
        self.assertEqual(self.stacks_of(self.dir / "outlined", chains), ["second", "second;jumps", "second;jumps;leaf"])
