"""The real ClickHouse cluster of samples/cluster.sh, for the files fleet_*.py that tests/fleet.sh runs."""

import atexit
import functools
import http.client
import itertools
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import ROOT, Scenario


class Cluster:
    """Two shards, 1 and 2, which belong to this process alone. So a test may kill them."""

    name = "fleet"

    def __init__(self):
        self.dir = Path(tempfile.mkdtemp(prefix="stackreel-cluster-"))
        atexit.register(shutil.rmtree, self.dir, ignore_errors=True)
        atexit.register(self.kill)
        self.start()
        self.ports = dict(line.split("=") for line in (self.dir / "ports").read_text().split())
        self.certificate = self.dir / "server.crt"
        self.password_file = self.dir / "password"
        self.password = self.password_file.read_text()
        self.serial = itertools.count(1)

    def control(self, action, shards):
        subprocess.run([ROOT / "samples" / "cluster.sh", action, self.dir, *map(str, shards)], check=True)

    def start(self, *shard):
        """Starts that shard or both, unless they run, and returns when they answer."""
        self.control("start", shard)

    def kill(self, *shard):
        self.control("stop", shard)

    def restart(self, *shard):
        self.control("restart", shard)

    def pid(self, shard):
        return int((self.dir / str(shard) / "pid").read_text())

    def port(self, shard=1, tls=False):
        return int(self.ports[f"{'HTTPS' if tls else 'HTTP'}_PORT_{shard}"])

    def address(self, database, shard=1, user=None, tls=False):
        scheme = "clickhouses" if tls else "clickhouse"
        return f"{scheme}://{user + '@' if user else ''}127.0.0.1:{self.port(shard, tls)}/{database}"

    def spread(self):
        """The options of `push` that create a database on both shards."""
        servers = [word for shard in (1, 2) for word in ("--server", f"127.0.0.1:{self.port(shard)}")]
        return ["--cluster", self.name, *servers]

    def new_database(self):
        """A name that no test has used. Nothing is created."""
        return f"test_{next(self.serial)}"

    def sql(self, statement, database="default", shard=1):
        """Runs any statement without the product, and returns its rows. Numbers are numbers."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port(shard), timeout=120)
        try:
            connection.request("POST", f"/?database={database}&default_format=JSONCompact"
                               "&output_format_json_quote_64bit_integers=0", statement.encode())
            response = connection.getresponse()
            body = response.read().decode(errors="replace")
        finally:
            connection.close()
        if response.status != 200:
            raise AssertionError(f"{statement}\n{body}")
        return [tuple(row) for row in json.loads(body)["data"]] if body else []


@functools.cache
def cluster():
    """Started at first use, and stopped when the process ends."""
    return Cluster()


class FleetScenario(Scenario):
    """Each test has both shards running, and the address of a database that does not exist yet."""

    def setUp(self):
        super().setUp()
        self.cluster = cluster()
        self.cluster.start()
        self.database = self.cluster.new_database()
        self.address = self.cluster.address(self.database)

    def sql(self, statement, shard=1):
        return self.cluster.sql(statement, self.database, shard)
