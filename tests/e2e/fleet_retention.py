"""The manual's statements for retention drop old recordings whole, and leave the others."""

import re

from harness import ROOT
from pushing import PushScenario
from several_hosts import END, host_script


class Retention(PushScenario):
    def drop_days_before(self, days):
        manual = (ROOT / "docs" / "fleet.md").read_text()
        script = re.search(r"## Retention.*?```sh\nserver=.*?\n(.*?)```", manual, re.S)[1]
        for shard in (1, 2):
            result = self.execute("sh", "-ec", script, env={
                "server": f"http://127.0.0.1:{self.cluster.port(shard)}", "database": self.database,
                "days": str(days), "no_proxy": "127.0.0.1"})
            self.assertEqual(result.stdout + result.stderr, "")

    def test_old_days_go_and_can_be_pushed_again(self):
        old = [f"web{n}.reel" for n in range(3)]  # scripted logs begin in 2023
        for n, name in enumerate(old):
            self.write_log(host_script(n), END, name=name, host=f"web{n}")
        self.stackreel("record", "-o", "today.reel", "--", "sleep", "0.05")
        self.push(*old, "today.reel")
        self.drop_days_before(10_000)
        self.assertHas(*old, "today.reel")

        self.drop_days_before(30)
        self.assertHas("today.reel")
        self.assertEqual(self.stackreel("top", self.address, "--kind", "wall", "--idle", "with").stdout,
                         self.stackreel("top", "today.reel", "--kind", "wall", "--idle", "with").stdout)
        for shard in (1, 2):
            self.assertEqual(self.sql(f"select table from system.parts where database = '{self.database}'"
                                      " and active and partition_id < '2024'", shard), [])

        self.push(old[1])
        self.assertHas("today.reel", old[1])
