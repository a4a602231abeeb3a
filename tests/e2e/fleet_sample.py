"""samples/fleet.sh finds the odd host, and leaves nothing behind."""

import os
import re
import signal
from pathlib import Path

from harness import BUILD, ROOT, Scenario

SAMPLE = ROOT / "samples" / "fleet.sh"


class Sample(Scenario):
    def setUp(self):
        super().setUp()
        self.env = {"STACKREEL_BUILD": str(BUILD), "TMPDIR": str(self.dir)}
        self.addCleanup(self.stop_cluster)

    def stop_cluster(self):
        for folder in self.dir.glob("*/cluster"):
            self.execute(ROOT / "samples" / "cluster.sh", "stop", folder)

    def names_in_scratch(self):
        """Of the processes that work in the script's folder, as all that it starts do."""
        names = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if os.readlink(process / "cwd").startswith(f"{self.dir}/"):
                    names.append((process / "comm").read_text().strip())
            except OSError:
                continue
        return names

    def assertNothingLeft(self):
        self.assertEqual((self.names_in_scratch(), list(self.dir.iterdir())), ([], []))

    def test_it_finds_the_odd_host(self):
        output = self.execute(SAMPLE, env=self.env, timeout=500).stdout
        _, outliers, change, trend = re.split("\n== (?:Which|What|How).*\n.*\n", output)
        self.assertRegex(outliers, r"web3 +edit_distance")
        self.assertRegex(change, r"grew.* edit_distance")
        self.assertEqual(len(re.findall(r"^ *[12] ", trend, re.M)), 2, trend)
        self.assertIn("The odd one is web3, in edit_distance.", trend)
        self.assertNothingLeft()

    def test_it_stops_what_it_started_when_it_is_interrupted(self):
        for line, interrupt in (("== Start two shards", lambda pid: os.killpg(pid, signal.SIGINT)),
                                ("$ stackreel record -o web3", lambda pid: os.kill(pid, signal.SIGTERM))):
            with self.subTest(line):
                script = self.start(SAMPLE, "--wait", env=self.env,
                                    preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
                self.assertTrue(any(said.startswith(line) for said in script.stdout))
                if "record" in line:
                    self.assertIn("shop", self.names_in_scratch())
                interrupt(script.pid)
                self.assertEqual(script.wait(timeout=300), 130)
                self.assertNothingLeft()
