"""Waits for work are told from waits that hold a request up, in a program of ours and in real ones."""

import signal
import time

from harness import PROGRAMS, STACKREEL, accepts, free_port
from truth import AS_ROOT, Truth, build, call_named

PYTHON_POOL = """
import concurrent.futures, socket
pool = concurrent.futures.ThreadPoolExecutor(1)
pool.submit(int).result()
backend, _ = socket.socketpair()
backend.settimeout(0.4)
try:
    backend.recv(1)
except TimeoutError:
    pass
"""


class Idle(Truth):
    def idle_shares(self, by="thread"):
        return dict(self.rows(f"""select {by}, 1.0 * sum(value * idle) / sum(value) from events
                                  where state = 'blocked' group by 1"""))

    def longest_wait(self, thread):
        return self.value("""select folded from events join stacks using (stack_id) where
            state = 'blocked' and thread = ? group by 1 order by sum(value) desc""", thread)

    def check_roles(self, count=13):
        shares = {name: share for name, share in self.idle_shares().items()
                  if name.startswith(("idle-", "slow-"))}
        self.assertEqual(len(shares), count)
        self.assertEqual({name for name, share in shares.items() if share > 0.5},
                         {name for name in shares if name.startswith("idle-")})

    def test_each_thread_by_its_role(self):
        self.measure(build("idle/server.c"))
        self.check_roles()
        for thread, ending in (("slow-lock", "play;update_cache;pthread_mutex_lock"),
                               ("slow-recv", "play;ask_backend;recv"),
                               ("slow-poll", "play;ask_backend_with_timeout;poll"),
                               ("idle-pool", "play;worker;queue_pop;pthread_cond_wait"),
                               ("idle-join", "main;pthread_join")):
            self.assertRegex(self.longest_wait(thread), f";{ending}$")

    def test_without_the_c_librarys_debug_files(self):
        self.measure(build("idle/server.c"))
        self.execute(*AS_ROOT, "unshare", "--mount", "sh", "-c",
                     'mount -t tmpfs none /usr/lib/debug && "$0" analyze run.reel -o run.db',
                     STACKREEL, env={"HOME": str(self.dir)})  # perf's cache may have them too
        self.assertEqual(self.value("select debug_info from modules where module = 'libc.so.6'"),
                         "none")
        self.check_roles()
        self.assertRegex(self.longest_wait("idle-join"), ";main;pthread_join$")

    def test_a_users_rules_come_last(self):
        (self.dir / "my.rules").write_text("idle recv caller=ask_backend\nbusy reason=accept\n")
        self.measure(build("idle/server.c"), analyze=("--rules", "my.rules"))
        shares = self.idle_shares()
        self.assertGreater(shares["slow-recv"], 0.5)
        self.assertEqual((shares["idle-accept"], shares["slow-raw"]), (0, 0))

    def test_a_missing_binary_leaves_the_reason(self):
        program = self.compile("idle/server.c")
        self.stackreel("record", "-o", "run.reel", "--", program)
        program.unlink()
        self.analyze()
        shares = self.idle_shares("reason")
        self.assertEqual([shares[call_named(reason)] for reason in ("epoll_wait", "accept", "poll", "recvfrom")],
                         [1, 1, 0, 0])

    def test_redis_without_clients(self):
        port = free_port()
        server = self.start(STACKREEL, "record", "-o", "run.reel", "--", "redis-server", "--bind",
                            "127.0.0.1", "--port", port, "--save", "", "--io-threads", 2,
                            "--logfile", "redis.log")
        self.wait_until(lambda: accepts(port), "the server")
        time.sleep(0.5)
        server.send_signal(signal.SIGTERM)
        server.communicate(timeout=60)
        self.analyze()
        shares = self.idle_shares("reason")
        self.assertGreater(min(shares[call_named("epoll_wait")], shares["futex"]), 0.8)

    def test_without_pythons_frames_its_pool_is_idle_and_its_socket_is_not(self):
        self.measure("/usr/bin/python3", "-c", PYTHON_POOL, record=("--no-python",))
        shares = self.idle_shares("reason")
        self.assertGreater(shares["futex"], 0.5)
        self.assertEqual(shares["poll"], 0)

    def test_each_python_thread_by_its_role(self):
        self.measure("/usr/bin/python3", PROGRAMS / "idle/waits.py")
        self.check_roles(21)
        pool = self.idle_shares("thread || tid")
        self.assertEqual([share > 0.5 for name, share in pool.items() if "idle-processes" in name], [True] * 5)
        # The standard library's queues and locks wait for their callers.
        source = (PROGRAMS / "idle/waits.py").read_text().splitlines()
        for thread, call in (("slow-borrow", "queue.Queue[int]().get()"), ("slow-lock", "held.acquire()"),
                             ("idle-join", "sleeper.join()")):
            file, line = self.rows("""select file, line from waits join stack_frames using (stack_id)
                where thread = ? and position = 0 order by duration_ns desc""", thread)[0]
            self.assertEqual((file, source[line - 1].strip()), (str(PROGRAMS / "idle/waits.py"), call))
