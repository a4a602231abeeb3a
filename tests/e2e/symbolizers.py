"""What Stackreel and llvm-symbolizer say of addresses: functions, files and lines, innermost first."""

import os
import re

from harness import Scenario


class Symbolizers(Scenario):
    def ours(self, binary, addresses):
        text = "".join(f"{address:x}\n" for address in addresses)
        chains = {address: [] for address in addresses}
        for line in self.stackreel("symbolize", binary, input=text).stdout.splitlines():
            address, position, function, file, number = line.split("\t")
            chain = chains[int(address, 16)]
            self.assertEqual(int(position), len(chain))
            chain.append((function, os.path.basename(file), int(number)))
        return [chains[address] for address in addresses]

    def llvm(self, binary, addresses):
        text = "".join(f"{address:#x}\n" for address in addresses)
        output = self.execute("llvm-symbolizer", f"--obj={binary}", input=text,
                              env={"DEBUGINFOD_URLS": ""}).stdout
        return [[(function, os.path.basename(file), int(number)) for function, file, number in
                 re.findall(r"(.*)\n(.*):(\d+):\d+", block)]
                for block in output.strip().split("\n\n")]
