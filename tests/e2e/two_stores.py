"""Runs a command on an SQLite file and on the cluster, and reduces what it writes to its figures."""

import gzip
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from cluster import cluster
from harness import STACKREEL
from scripted import ScriptedScenario, protobuf_fields


def varints(data):
    """Those of a packed field."""
    numbers, number, shift = [], 0, 0
    for byte in data:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            numbers.append(number)
            number = shift = 0
    return numbers


def pprof_figures(data):
    """The header, and each sample with names in place of ids."""
    fields = list(protobuf_fields(gzip.decompress(data)))
    texts = [value for number, value in fields if number == 6]

    def messages(wanted, among=fields):
        return [list(protobuf_fields(value)) for number, value in among if number == wanted]

    def packed(wanted, among):
        return [one for number, value in among if number == wanted
                for one in (varints(value) if isinstance(value, bytes) else [value])]

    functions = {one[1]: (texts[one.get(2, 0)], texts[one.get(4, 0)]) for one in map(dict, messages(5))}
    places = {dict(place)[1]: [(functions[line[1]], line.get(2)) for line in map(dict, messages(4, place))]
              for place in messages(4)}
    samples = [repr(([places[place] for place in packed(1, sample)], packed(2, sample),
                     [(texts[label[1]], texts[label.get(2, 0)], label.get(3))
                      for label in map(dict, messages(3, sample))]))
               for sample in messages(2)]
    return [[field for field in fields if field[0] in (9, 10, 12)], *sorted(samples)]


class TwoStores(ScriptedScenario):
    """The tests of a class share a folder, in which `fill` has made all.db, and a database."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.shared = Path(tempfile.mkdtemp(prefix="stackreel-test-"))
        cls.addClassCleanup(shutil.rmtree, cls.shared)
        cls.cluster = cluster()
        cls.cluster.start()
        cls.database = cls.cluster.new_database()
        cls.address = cls.cluster.address(cls.database)

    def setUp(self):
        self.dir = self.shared
        if not (self.dir / "all.db").exists():
            self.fill()

    def fill(self):
        raise NotImplementedError

    def store(self, *groups, is_spread=True):
        """Each group is inputs and options, as both `analyze` and `push` take them."""
        spread = self.cluster.spread() if is_spread else []
        for number, group in enumerate(groups):
            self.stackreel("analyze", *group, "-o", f"{number}.db")
            self.stackreel("push", *group, "--to", self.address, *spread)
        self.stackreel("analyze", *[f"{number}.db" for number in range(len(groups))], "-o", "all.db")

    def outputs(self, command, *arguments):
        """For each store: the status, standard error and standard output. The two run at once."""
        sources = ["all.db", self.address]
        runs = [self.start(STACKREEL, command, source, *arguments, text=False, errors=None) for source in sources]
        results = []
        for source, run in zip(sources, runs):
            out, err = run.communicate(timeout=120)
            if not out.startswith((b"\x1f\x8b", b"<!")):
                out = out.replace(source.encode(), b"STORE")
            # Which names an error lists, of many, depends on the store's order.
            err = re.sub(rb"\(it has .*", b"", err.replace(source.encode(), b"STORE"))
            results.append((run.returncode, err, out))
        return results

    def assertSame(self, command, *arguments, figures=bytes.splitlines, statuses=(0,)):
        """Returns the figures."""
        with self.subTest(" ".join(map(ascii, [command, *arguments]))):
            local, remote = self.outputs(command, *arguments)
            self.assertIn(local[0], statuses, local[1])
            self.assertEqual(remote[:2], local[:2])
            if local[2] or remote[2]:
                self.assertSameItems(figures(remote[2]), figures(local[2]))
            return local[2]
        return b""

    def assertSameItems(self, remote, local):
        """unittest would take minutes to show how long lists differ."""
        if remote != local:
            only = [[item for item in one if item not in other][:3] for one, other in ((remote, local), (local, remote))]
            self.fail(f"{len(remote)} items and {len(local)}. Only in the cluster: {only[0]}\nOnly in SQLite: {only[1]}")

    def assertSameReports(self, *choices):
        """Returns the figures of SQLite's pages."""
        pages = []
        for choice in choices:
            local, remote = self.outputs("report", "-o", "-", *choice)
            self.assertEqual((remote[:2], local[0]), (local[:2], 0), choice)
            for _, _, page in (local, remote):
                pages.append(self.dir / f"{len(pages)}.html")
                pages[-1].write_bytes(page)
        text = subprocess.run(["node", Path(__file__).with_name("page_figures.js"), *pages], check=True,
                              stdout=subprocess.PIPE).stdout.decode()
        figures = [json.loads(line.replace(self.address, "all.db")) for line in text.split("\n")[:-1]]
        for choice, local, remote in zip(choices, figures[::2], figures[1::2], strict=True):
            with self.subTest(" ".join(map(ascii, ["report", *choice]))):
                self.assertSameItems(list(page_items(remote)), list(page_items(local)))
        return figures[::2]


def page_items(figures):
    for key, value in figures.items():
        if key == "kinds":  # a sum of fractions depends on their order, in its last digits
            value = [{**kind, "count": round(kind.get("count", 0), 4)} for kind in value]
        if key != "tables":
            yield f"{key} {value}"
    for recording, kind, *peaks, sums in figures["tables"]:
        yield f"peaks {recording} {kind} {peaks}"
        yield from (f"{recording} {kind} {one}" for one in sums)
