"""ClickHouse addresses and passwords, as far as they need no ClickHouse. fleet_access.py has the rest."""

import contextlib
import http.server
import socket
import threading

from harness import STACKREEL, free_port
from scripted import MS, Script, ScriptedScenario

SECRET = "hunter2-secret"
VARIABLE = "STACKREEL_CLICKHOUSE_PASSWORD"
GREETING = b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n42\n"


class Addresses(ScriptedScenario):
    def serve(self, *replies):
        """A server that sends these bytes in turn, and then the last again. Returns its address."""
        self.requests = requests = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["Content-Length"]))
                requests.append(self.path)
                self.wfile.write(replies[min(len(requests), len(replies)) - 1])

        server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return f"clickhouse://127.0.0.1:{server.server_port}/db"

    def test_a_malformed_address_says_what_is_wrong(self):
        for rest, fault in {"": "no valid host", "127.0.0.1:1": "no database", "127.0.0.1:0/db": "a port",
                            "127.0.0.1:65536/db": "a port", "127.0.0.1:1x/db": "a port", "[::1/db": "no valid host",
                            "127.0.0.1:1/a`b": "a database whose name", "@127.0.0.1:1/db": "a bad user",
                            "a%0d@127.0.0.1:1/db": "a bad user", "a%3Ab@127.0.0.1:1/db": "a bad user"}.items():
            with self.subTest(rest):
                self.assertRefused("info", f"clickhouse://{rest}", saying=f"has {fault}.*HOST:PORT/DATABASE")
        self.assertRefused("top", "https://127.0.0.1:1/db", saying="is no file; .* begins with clickhouse://")

    def test_a_password_in_an_address_is_refused_and_never_repeated(self):
        addresses = [f"clickhouse://me:{SECRET}@127.0.0.1:1/db", f"clickhouses://me:a/@{SECRET}@127.0.0.1:1/db",
                     f"clickhouse://127.0.0.1:1/db?user=me&password={SECRET}"]
        for address in addresses:
            self.assertRefused("top", address, saying=f"must not hold a password.*set {VARIABLE}")
        address = addresses[0]
        for words in (["top", address], ["top", address, address], ["top", "--follow", address], [address],
                      ["top", f"--oops={address}"], ["analyze", address], ["analyze", "x.reel", "-o", address],
                      ["push", "x.reel", "--to", address], ["query", address, "by-host"], ["bundle", address],
                      ["diff", address, address], ["top", address.replace("clickhouse", "https")],
                      ["top", address.replace("clickhouse", "clickhouse+native")],
                      ["top", "x.reel", address.replace("me:", "me:two words ")]):
            with self.subTest(words):
                result = self.stackreel(*words, status=None)
                self.assertIn(result.returncode, (1, 2))
                self.assertNotIn(SECRET, result.stdout + result.stderr)

    def test_the_settings_are_checked(self):
        address = "clickhouse://127.0.0.1:1/db"
        self.assertRefused("top", address, env={f"{VARIABLE}_FILE": SECRET},
                           saying=f"cannot read the file that {VARIABLE}_FILE names: No such file or directory$")
        self.assertRefused("top", address, env={VARIABLE: "a", f"{VARIABLE}_FILE": "b"}, saying="both")
        self.assertRefused("top", address, env={"STACKREEL_CLICKHOUSE_TIMEOUT": "1h"}, saying="must be 1 to")

    def test_a_recording_keeps_no_password(self):
        script = f'echo "${VARIABLE}"; env {VARIABLE}="other words" true'
        result = self.stackreel("record", "-o", "run.reel", "--", "sh", "-c", script, SECRET,
                                "clickhouse://me:typed-in@db/x", env={VARIABLE: SECRET})
        self.assertEqual(result.stdout, SECRET + "\n", "the program's environment is its own")
        self.stackreel("analyze", "run.reel", "-o", "run.db")
        self.assertEqual(self.rows("select command from processes where command like 'env%'"),
                         [(f"env {VARIABLE}=***",)])
        self.stackreel("record", "-o", "words.reel", "--", "true", SECRET, "clickhouse://me:typed-in@db/x",
                       "http://127.0.0.1:80/a@b", env={VARIABLE: SECRET})
        self.assertIn("true *** clickhouse://me:***@db/x http://127.0.0.1:80/a@b",
                      self.stackreel("info", "words.reel").stdout)
        for secret in (SECRET, "other", "words", "typed-in"):
            self.assertNotIn(secret.encode(), (self.dir / "run.db").read_bytes())

    def test_only_an_address_loads_libcurl_or_opens_a_socket(self):
        script = Script().builtin_kinds()
        script.event("cpu", "a", 0, MS)
        self.write_log(script, MS)
        for source, is_expected in (("run.reel", False), (f"clickhouse://127.0.0.1:{free_port()}/db", True)):
            calls = self.execute("strace", "-f", "-e", "trace=openat,socket", STACKREEL, "top", source,
                                 status=None, env={"DEBUGINFOD_URLS": ""}).stderr
            self.assertEqual(("libcurl" in calls, "AF_INET" in calls), (is_expected, is_expected))

    def test_nobody_listens_or_nobody_answers(self):
        self.assertRefused("top", f"clickhouse://127.0.0.1:{free_port()}/db", saying="cannot connect")
        with contextlib.closing(socket.create_server(("127.0.0.1", 0))) as silent:
            self.assertRefused("top", f"clickhouse://127.0.0.1:{silent.getsockname()[1]}/db",
                               env={"STACKREEL_CLICKHOUSE_TIMEOUT": "1"}, saying="no answer for 1 s")

    def test_another_server_is_told_from_clickhouse(self):
        for reply, sign in {b"HTTP/1.0 200 OK\r\n\r\n<html>": "status 200", b"HTTP/1.0 200 OK\r\n\r\n": "status 200",
                            b"HTTP/1.0 404 Not Found\r\n\r\n": "status 404", b"SSH-2.0-x\r\n": "not HTTP"}.items():
            with self.subTest(reply):
                self.assertRefused("top", self.serve(reply), saying=f"not ClickHouse's HTTP interface .*{sign}")
                self.assertEqual(len(self.requests), 1)

    def test_no_redirect_and_no_proxy_gets_the_password(self):
        other = self.serve(GREETING).replace("clickhouse", "http")
        at_other = self.requests
        address = self.serve(f"HTTP/1.0 307 Moved\r\nLocation: {other}\r\n\r\n".encode())
        self.assertRefused("top", address, saying="redirects",
                           env={VARIABLE: SECRET, "http_proxy": other, "all_proxy": other, "no_proxy": ""})
        self.assertEqual((at_other, len(self.requests)), ([], 1))
        self.assertNotIn(SECRET, self.requests[0])

    def test_the_errors_of_a_current_server(self):
        """The cluster of the other tests is older, and words them differently."""
        chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
        late = b"\r\n__exception__\r\nCode: 241. DB::Exception: Out of memory. (version 25.8.1)\n"
        for reply, saying in {
            b"HTTP/1.0 403 No\r\n\r\nCode: 516. DB::Exception: default: Authentication failed":
                "refuses the user 'default' with this password$",
            b"HTTP/1.0 500 No\r\n\r\nCode: 62. DB::Exception: Bad\nword " + SECRET.encode(): r"Bad word \*+ \(",
            chunked + b"%x\r\n%s\r\n" % (len(late), late): r"Out of memory. \(ClickHouse error 241\)$",
            chunked + b"1\r\n\1\r\n": "the connection was lost",
            b"HTTP/1.0 503 Busy\r\n\r\n": "not available",
        }.items():
            with self.subTest(saying):
                self.assertRefused("top", self.serve(GREETING, reply), saying=saying, env={VARIABLE: SECRET})
