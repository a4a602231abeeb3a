"""Reading from the real cluster: TLS, passwords, wrong addresses, and what changes during a command."""

import http.client
import http.server
import re
import threading

from cluster import FleetScenario
from harness import STACKREEL
from scripted import MS, Script, ScriptedScenario

PASSWORD = "STACKREEL_CLICKHOUSE_PASSWORD"
CA_FILE = "STACKREEL_CLICKHOUSE_CA_FILE"
SECOND = 1000 * MS


class Access(FleetScenario, ScriptedScenario):
    def push(self, host, stack="ab", samples=3):
        script = Script().builtin_kinds()
        for number in range(samples):
            script.event("cpu", stack, number * 1000, MS)
        self.write_log(script, SECOND, name=f"{host}.reel", host=host)
        self.stackreel("push", f"{host}.reel", "--to", self.address, *self.cluster.spread())

    def folded(self, address, *options, **more):
        return self.stackreel("export", address, "--format", "folded", "-o", "-", *options, **more).stdout

    def relay(self, change=lambda body: body, profile=""):
        """An address that leads to the server. `change` sees each request's body, and returns another.
        `profile` has settings that hold unless the request has its own."""
        port = self.cluster.port()

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                body = change(self.rfile.read(int(self.headers["Content-Length"])))
                server = http.client.HTTPConnection("127.0.0.1", port)
                defaults = [one for one in profile.split() if one.partition("=")[0] not in self.path]
                server.request("POST", "&".join([self.path, *defaults]), body, {"Content-Type": self.headers["Content-Type"]})
                response = server.getresponse()
                statuses.append(response.status)
                answers.append(response.read())
                self.wfile.write(b"HTTP/1.0 %d -\r\n\r\n%s" % (response.status, answers[-1]))
                server.close()

        self.statuses, self.answers = statuses, answers = [], []
        relay = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(relay.server_close)
        self.addCleanup(relay.shutdown)
        return f"clickhouse://127.0.0.1:{relay.server_port}/{self.database}"

    def test_tls_and_passwords(self):
        self.push("web1")
        expected = f"fn_a;fn_b {3 * MS}\n"
        address = self.cluster.address(self.database, shard=2, user="reader", tls=True)
        trust = {CA_FILE: str(self.cluster.certificate)}
        (self.dir / "password").write_text(self.cluster.password + "\r\n")
        for source in ({PASSWORD: self.cluster.password}, {f"{PASSWORD}_FILE": "password"}):
            self.assertEqual(self.folded(address, "--thread", "main", env=trust | source), expected)
        login = trust | {PASSWORD: self.cluster.password}
        self.stackreel("report", address, env=login)

        self.assertRefused("top", address, env={PASSWORD: self.cluster.password},
                           saying=f"certificate is not accepted.*{CA_FILE}")
        self.assertRefused("top", address.replace("127.0.0.1", "localhost"), env=login,
                           saying="certificate is not accepted.*localhost")
        self.assertRefused("top", address, env={CA_FILE: "password"}, saying="cannot read certificates from password$")
        self.assertRefused("top", address, env=trust, saying=f"refuses the user 'reader' without a password.*{PASSWORD}")
        self.assertRefused("top", address, env=trust | {PASSWORD: "wrong-guess"},
                           saying="refuses the user 'reader' with this password$")
        self.assertRefused("top", address.replace("reader", "nobody"), env=login, saying="refuses the user 'nobody'")
        for path in [self.dir / "report.html", *self.cluster.dir.glob("*/server.log")]:
            self.assertNotRegex(path.read_text(errors="replace"), f"{self.cluster.password}|wrong-guess")

    def test_a_wrong_address_gets_one_message(self):
        plain, secure = self.cluster.address("default"), self.cluster.address("default", tls=True)
        native = f"clickhouse://127.0.0.1:{self.cluster.sql('select port from system.clusters')[0][0]}/default"
        for address, saying in {
            self.address: f"no database '{self.database}'",
            plain: "stackreel push",
            plain.replace("clickhouse", "clickhouses"): "a port without TLS needs clickhouse://",
            secure.replace("clickhouses", "clickhouse"): "TLS needs clickhouses://",
            native: "not ClickHouse's HTTP interface .*native protocol",
        }.items():
            with self.subTest(address):
                self.assertRefused("top", address, saying=saying)

    def test_tables_of_another_version_or_with_rows_missing(self):
        self.push("web1")
        for shard in (1, 2):
            self.sql("truncate table location", shard)
        self.assertRefused("top", self.address, saying="rows do not fit together")
        self.sql("insert into layout values (99, 'fleet')")
        self.assertRefused("top", self.address, saying="version 99")

    def test_a_push_between_any_two_statements_is_all_there_or_not_at_all(self):
        self.push("web0")
        hosts = []

        def push_another(body):
            hosts.append(f"web{len(hosts) + 1}")
            self.push(hosts[-1], stack="c" * len(hosts))
            return body

        lines = self.folded(self.relay(push_another), "--thread", "main").splitlines()
        self.assertLess(1, len(lines))
        self.assertLess(len(lines), len(hosts) - 3, "it saw what was pushed after it had begun")
        self.assertCountEqual(lines, [f"fn_a;fn_b {3 * MS}"] +
                              [f"{';'.join(['fn_c'] * count)} {3 * MS}" for count in range(1, len(lines))])

    def test_a_filtered_command_fetches_only_its_own_stacks_and_no_events(self):
        self.push("web1", samples=20000)
        self.push("web2", stack="cd")
        address = self.relay()
        self.assertEqual(self.folded(address, "--host", "web1", "--to", "10ms"), f"fn_a;fn_b {10000 * MS}\n")
        self.assertLess(sum(map(len, self.answers)), 2000)
        self.assertNotIn(b"fn_c", b"".join(self.answers))

    def test_no_ready_query_fetches_a_row_for_each_request_or_label(self):
        script = Script().builtin_kinds()
        script.mark(0, "steady")
        threads = [script.thread(0, 101, "worker", {"customer": str(number)}) for number in range(250)]
        for number in range(1, 3001):
            time, length = number * MS, 100 * number
            place = {"thread": threads[number % 250], "stretch": number}
            for kind in ("cpu", "mutex", "alloc"):
                block = script.event(kind, "ab", time, length, **place)
            if number % 2:
                script.free(block, time + length)
            script.wall("running", "ab", time, length, **place)
            script.stretch(number, "request", time, length, thread=place["thread"])
            script.stall(time, length, place["thread"])
        self.write_log(script, 4 * SECOND)
        self.stackreel("push", "run.reel", "--to", self.address)
        address = self.relay(lambda body: body)
        for query in ("by-label", "growth", "heap-trend", "leaks", "lock-waits", "short-lived", "slow-spans", "stalls"):
            self.answers.clear()
            self.stackreel("query", address, query)
            self.assertLess(sum(map(len, self.answers)), 9000, query)

    def test_an_exception_after_many_rows_fails_the_command(self):
        self.push("web1")
        failing = (b"select toUInt8(1), toUInt64(%d) from system.numbers where not throwIf(number = 500000)"
                   b" format RowBinary" % self.sql("select stack_id from total_all")[0][0])
        address = self.relay(lambda body: re.sub(rb"select [^,]*, stack_id from .*? RowBinary", failing, body))
        self.assertRefused("top", address, saying=r"throwIf.* \(ClickHouse error 395\)$")
        self.assertEqual(set(self.statuses), {200})

    def test_a_shard_that_is_down_is_an_error(self):
        self.push("web1")
        self.cluster.kill(2)
        self.assertRefused("top", self.address, saying="All connection tries failed")
        self.assertRefused("top", self.relay(profile="skip_unavailable_shards=1"), saying="All connection tries failed")

    def test_a_limit_of_the_users_profile_is_an_error(self):
        self.push("web1")
        limit = "max_rows_in_set=1 set_overflow_mode=break"
        self.assertRefused("top", self.relay(profile=limit), saying="[Ll]imit.* exceeded")
        self.assertRefused("top", self.relay(profile=f"{limit} readonly=1"), saying="needs set_overflow_mode=throw")
        address = self.relay(profile="set_overflow_mode=break")
        self.assertEqual(self.stackreel("query", address, "select 7", "--format", "tsv", "--no-header").stdout, "7\n")

    def test_a_password_from_a_pipe_serves_all_connections(self):
        self.write_log(Script().builtin_kinds(), SECOND)
        self.execute("sh", "-c", 'echo "$0" | "$@"', self.cluster.password, STACKREEL, "push", "run.reel", "--to",
                     self.cluster.address(self.database, user="writer"), *self.cluster.spread(),
                     env={f"{PASSWORD}_FILE": "/dev/stdin"})

    def test_kinds_that_cannot_be_added(self):
        for host, unit in (("a", "rows"), ("b", "bytes")):
            script = Script().kind("read", unit)
            script.event("read", "a", 0, 5)
            self.write_log(script, SECOND, name=f"{host}.reel", host=host)
            self.stackreel("push", f"{host}.reel", "--to", self.address)
        self.assertRefused("top", self.address, saying="b.reel: kind 'read' comes in both 'rows' and 'bytes'.*--host")
        self.assertEqual(self.folded(self.address, "--host", "b"), "fn_a 5\n")
