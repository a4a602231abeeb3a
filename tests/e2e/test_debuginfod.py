"""A debuginfod server that fails is asked once, and named."""

import http.server
import socket
import threading

from harness import Scenario
from pprof_files import Builder

IDS = [f"{number:02x}" * 20 for number in (1, 2, 3)]


class Debuginfod(Scenario):
    def setUp(self):
        super().setUp()
        self.write_profile(IDS)

    def write_profile(self, ids):
        profile = Builder("cpu/nanoseconds")
        for number, build_id in enumerate(ids, 1):
            mapping = profile.mapping(number << 20, (number + 1) << 20, 0,
                                      f"{self.dir}/gone/lib{number}.so", build_id)
            profile.sample([profile.location(address=(number << 20) + 8, mapping=mapping)], [1])
        (self.dir / "cpu.pb").write_bytes(profile.encode())

    def serve(self, status, files=None):
        """Returns the address, and the list of requests. Without a status it never answers."""
        requests, done = [], threading.Event()

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                requests.append(self.path)
                body = (files or {}).get(self.path)
                if status is None:
                    done.wait()
                    return
                self.send_response(200 if body else status)
                self.send_header("Content-Length", str(len(body or b"")))
                self.end_headers()
                self.wfile.write(body or b"")

            def log_message(self, *_):
                pass

        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        for step in (server.server_close, server.shutdown, done.set):
            self.addCleanup(step)
        return f"http://127.0.0.1:{server.server_port}", requests

    def bound_socket(self):
        bound = self.enterContext(socket.socket())
        bound.bind(("127.0.0.1", 0))
        return bound, f"http://127.0.0.1:{bound.getsockname()[1]}"

    def ask(self, *urls, command=("analyze", "cpu.pb", "-o", "run.db"), **settings):
        environment = {"DEBUGINFOD_URLS": " ".join(urls), "no_proxy": "127.0.0.1",
                       "DEBUGINFOD_CACHE_PATH": str(self.dir / "cache"), **settings}
        messages = self.stackreel(*command, env=environment, input="").stderr
        return [line for line in messages.splitlines() if "debuginfod server" in line]

    def test_a_server_that_lacks_the_files_has_not_failed(self):
        url, requests = self.serve(404)
        self.assertEqual(self.ask(url, f"file://{self.dir}/empty"), [])
        self.assertEqual(len(requests), 2 * len(IDS))

    def test_an_error_is_reported_by_every_run_and_the_other_server_is_still_asked(self):
        (broken, to_broken), (sound, to_sound) = self.serve(503), self.serve(404)
        with_password = broken.replace("//", "//user:word@")
        for run in (1, 2):
            message, = self.ask(with_password, sound + "/")
            self.assertRegex(message, f"server {broken} failed, and was not asked again: .*503")
            self.assertEqual(len(to_broken), run)
        self.assertEqual({path.split("/")[2] for path in to_sound}, set(IDS))

    def test_a_server_that_never_answers(self):
        url, requests = self.serve(None)
        message, = self.ask(url, DEBUGINFOD_TIMEOUT="1")
        self.assertIn(f"{url} failed", message)
        self.assertEqual(len(requests), 1)

    def test_a_server_that_never_accepts(self):
        listener, url = self.bound_socket()
        listener.listen(0)
        self.enterContext(socket.create_connection(listener.getsockname()))  # fills its queue
        message, = self.ask(url, DEBUGINFOD_TIMEOUT="1")
        self.assertRegex(message, f"{url} failed.*timed out")

    def test_a_file_comes_from_the_second_server(self):
        program = self.compile("stacks/clock.c", f"-Wl,--build-id=0x{IDS[0]}")
        lacking, _ = self.serve(404)
        holding, _ = self.serve(404, {f"/buildid/{IDS[0]}/executable": program.read_bytes()})
        self.assertEqual(self.ask(lacking, holding), [])
        self.assertEqual(self.value("select debug_info from modules where build_id = ?", IDS[0]),
                         "dwarf")

    def test_what_was_fetched_before_is_used_after_a_failure(self):
        program = self.compile("stacks/clock.c", f"-Wl,--build-id=0x{IDS[-1]}")
        url, _ = self.serve(404, {f"/buildid/{IDS[-1]}/executable": program.read_bytes()})
        self.write_profile(IDS[-1:])
        self.assertEqual(self.ask(url), [])
        self.write_profile(IDS)
        _, refusing = self.bound_socket()
        self.assertEqual(len(self.ask(refusing)), 1)
        self.assertEqual(self.value("select debug_info from modules where build_id = ?", IDS[-1]),
                         "dwarf")

    def test_bundle_and_symbolize_say_it_too(self):
        self.compile("stacks/clock.c", "-s")
        self.stackreel("record", "-o", "run.reel", "--", "./clock")
        _, url = self.bound_socket()
        for command in (["symbolize", "clock"], ["bundle", "run.reel", "-o", "bundle"]):
            message, = self.ask(url, command=command)
            self.assertIn(f"{url} failed", message)
