"""samples/cluster.sh itself."""

import contextlib
from pathlib import Path

from cluster import FleetScenario
from harness import ROOT, accepts


class ClusterScript(FleetScenario):
    def test_every_port_is_on_loopback(self):
        sockets = set()
        for link in (link for shard in (1, 2) for link in Path(f"/proc/{self.cluster.pid(shard)}/fd").iterdir()):
            with contextlib.suppress(FileNotFoundError):  # it has just been closed
                sockets.add(link.readlink().name)
        rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()]
        listening = [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
        self.assertEqual([address.split(":")[0] for address in listening], ["0100007F"] * 6)

    def test_a_killed_shard_comes_back_with_its_rows(self):
        self.cluster.sql("CREATE TABLE kept ENGINE = MergeTree ORDER BY n AS SELECT 7 AS n", shard=2)
        self.cluster.kill(2)
        self.assertEqual([accepts(self.cluster.port(shard)) for shard in (1, 2)], [True, False])
        self.cluster.start(2)
        self.assertEqual(self.cluster.sql("SELECT n FROM kept", shard=2), [(7,)])
        self.assertEqual(self.cluster.sql("SELECT count() FROM cluster(fleet, system.one)"), [(2,)])

    def test_it_overwrites_no_file(self):
        (self.dir / "server.key").write_text("mine")
        script = ROOT / "samples" / "cluster.sh"
        self.addCleanup(self.execute, script, "stop", self.dir)
        self.assertIn("holds other files", self.execute(script, "start", self.dir, status=1).stderr)
        self.assertEqual((self.dir / "server.key").read_text(), "mine")
