"""Debian's python3, redis-server and nginx, unmodified and without frame pointers."""

import re
import signal

from harness import STACKREEL, accepts, free_port
from truth import MS, Truth

JSON_WORK = """
import json, time
document = [{"id": i, "tags": [str(j) for j in range(20)]} for i in range(500)]
while time.process_time() < 2:
    sorted(json.loads(json.dumps(document)), key=lambda item: -item["id"])
print("fact cpu", time.process_time_ns())
"""

NGINX_CONFIG = """
daemon off;
worker_processes 2;
pid nginx.pid;
error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    server {{
        listen 127.0.0.1:{port} reuseport;
        gzip on;
        location / {{ default_type text/html; return 200 "{page}"; }}
    }}
}}
"""


class Servers(Truth):
    def serve(self, port, *command, record=()):
        server = self.start(STACKREEL, "record", "-o", "run.reel", *record, "--", *command)
        self.wait_until(lambda: accepts(port), "the server")
        return server

    def stop(self, server):
        server.send_signal(signal.SIGTERM)
        _, messages = server.communicate(timeout=60)
        self.assertEqual(server.returncode, 0, messages)
        self.analyze()

    def redis_under_load(self, *record, requests=40000):
        port = free_port()
        client = ("-h", "127.0.0.1", "-p", port)
        server = self.serve(port, "redis-server", "--bind", "127.0.0.1", "--port", port,
                            "--save", "", "--logfile", "redis.log", record=record)
        self.execute("redis-benchmark", *client, "-q", "-n", requests, "-P", 4, "-r", 1000000,
                     "-d", 500, "-t", "set,get,lpush,zadd")
        report = self.execute("redis-cli", *client, "info").stdout
        self.stop(server)
        return {name: float(number)
                for name, number in re.findall(r"(?m)^(\w+):(\d+\.?\d*)$", report)}


class RealPrograms(Servers):
    def inlined_share(self, module):
        return self.value("""select sum(value) from totals where kind = 'cpu' and stack_id in
            (select stack_id from stack_frames where inlined and module like ?)""",
                          module) / self.total("cpu")

    def test_python(self):
        facts = self.measure("/usr/bin/python3", "-c", JSON_WORK, record=("-e", "cpu"))
        self.assertGreaterEqual(self.rooted_share(), 0.995)
        self.assertWithin(self.total("cpu"), facts["cpu"], 0.03)
        self.assertGreater(self.total("cpu", "<module>"), 0.95 * facts["cpu"])
        self.assertGreater(self.inlined_share("%python3%"), 0.95)

    def test_redis_cpu(self):
        info = self.redis_under_load("-e", "cpu", "--hz", "5000")
        self.assertGreaterEqual(self.rooted_share(), 0.995)
        self.assertWithin(self.total("cpu"), (info["used_cpu_sys"] + info["used_cpu_user"]) * 1e9,
                          0.05)
        self.assertGreater(self.total("cpu", "aeMain"), 0.9 * self.total("cpu"))
        self.assertGreater(self.total("cpu", "zaddGenericCommand"), 0)

    def test_redis_heap_and_waits(self):
        info = self.redis_under_load("--heap-interval", "4K")
        self.assertNothingDropped()
        # Redis counts its blocks as jemalloc rounds them up, by a quarter at the most.
        self.assertGreater(self.total("peak"), 0.75 * info["used_memory_peak"])
        self.assertLess(self.total("peak"), 1.1 * info["used_memory_peak"])
        self.assertGreater(self.total("inuse", "pushGenericCommand"), 0.9 * 40000 * 500)
        self.assertGreater(self.total("alloc"), self.total("peak"))
        self.assertGreaterEqual(self.rooted_share("alloc"), 0.995)
        self.assertGreater(self.total("block", "aeMain"), 0)
        # Its three background threads wait for work from start to end.
        duration = self.value("select duration_ns from recordings")
        self.assertWithin(self.total("block", "bioProcessBackgroundJobs"), 3 * duration, 0.3)

    def test_nginx_with_workers(self):
        port = free_port()
        self.dir.chmod(0o755)
        config = NGINX_CONFIG.format(port=port, page="stack reel " * 300)
        (self.dir / "nginx.conf").write_text(config)
        server = self.serve(port, "/usr/sbin/nginx", "-p", self.dir, "-c", "nginx.conf",
                            "-e", "stderr")
        load = self.execute("wrk", "-t1", "-c32", "-d2s", "--timeout", "30s", "-H",
                            "Accept-Encoding: gzip", f"http://127.0.0.1:{port}/").stdout
        self.assertNotRegex(load, "Socket errors|Non-2xx")
        requests = int(re.search(r"(\d+) requests in", load)[1])
        self.stop(server)

        self.assertGreaterEqual(self.rooted_share(), 0.99)
        self.assertGreater(self.total("cpu", "deflate"), 50 * MS)
        for kind in ("cpu", "alloc", "block"):
            self.assertEqual(self.value("""select count(distinct pid) from events
                join stack_frames using (stack_id)
                where kind = ? and function = 'ngx_process_events_and_timers'""", kind), 2, kind)
        # Each request takes a 4 KiB pool and zlib's state, which is under 300 KiB, and frees both.
        self.assertGreater(self.total("alloc"), requests * 4096)
        self.assertLess(self.total("alloc"), requests * 400 * 1024)
        self.assertLess(self.total("inuse"), self.total("alloc") / 10)
