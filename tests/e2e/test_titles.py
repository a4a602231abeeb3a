"""Titles that processes write over their command lines, and the query by-process."""

import os
import re
import signal
from pathlib import Path

import log_format as page
from harness import STACKREEL, accepts, free_port
from injecting import children_of
from target_scenarios import ROOM, Targets
from test_real_programs import NGINX_CONFIG
from test_wall_postgres import PROGRAMS as POSTGRES
from truth import AS_ROOT, AS_USER, build, public_stackreel

FLICKER_MS = int(os.environ.get("STACKREEL_FLICKER_MS", 500))


def title_of(pid):
    return Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ").rstrip()


class Titled(Targets):
    def await_title(self, pattern):
        self.wait_until(lambda: self.ask(f"""select 1 from processes left join process_titles t
            using (process_id) where coalesce(t.title, command) glob '{pattern}'"""), pattern)


class Titles(Titled):
    def warnings(self, query):
        return self.stackreel("query", "run.db", query).stderr

    def test_changes_are_followed_and_the_command_stays(self):
        worker = self.worker(STACKREEL, "record", "--")
        command = f"{build('attach/worker.c')} {ROOM}"
        child = self.tell(worker, "fork")
        titles = ["worker: starting", "worker: busy"]
        for title in titles:
            self.tell(worker, f"title {title}   ")
            self.await_title(title)
        cpu_ns = self.tell(worker, "first")
        worker.communicate()
        self.analyze()
        self.assertEqual(self.rows("select command from processes"), [(command,)] * 2)
        rows = self.rows("select title, start_ns, end_ns, pid from process_titles order by start_ns")
        self.assertIn([row[0] for row in rows], (titles, [command, *titles]))
        self.assertEqual({row[3] for row in rows}, {child})
        self.stackreel("analyze", "run.db", "-o", "merged.db")
        self.assertEqual(self.rows("select * from process_titles", database="merged.db"),
                         self.rows("select * from process_titles"))
        start_ns, end_ns, title = self.rows("select start_ns, end_ns, title from processes"
                                            " where pid = ?", child)[0]
        self.assertEqual([row[1] for row in rows] + [end_ns], [start_ns] + [row[2] for row in rows])
        self.assertEqual(title, max(rows, key=lambda row: row[2] - row[1])[0])
        top = self.by_process("cpu")[0]
        self.assertEqual((top["pid"], top["title"], top["titles"]), (child, title, len(rows)))
        self.assertWithin(top["value"], cpu_ns, 0.15)
        self.assertIn(title, self.stackreel("info", "run.db").stdout)
        self.assertEqual({text for _, _, text in page.Log(self.dir / "run.reel").titles}, set(titles))
        self.assertEqual(self.losses()["titles_sampled"], 1)
        self.assertRegex(self.warnings("by-process"), "(?s)briefer ones are missing.*titles_sampled")
        self.assertNotIn("title", self.warnings("by-thread"))

    def test_a_cut_title_is_counted(self):
        worker = self.start(STACKREEL, "record", "--", build("attach/worker.c"), ROOM * 6)
        worker.stdout.readline()
        self.tell(worker, f"title {'t' * 300}")
        self.await_title("t" * 255)
        self.assertIn("titles_cut: 1", worker.communicate()[1])
        self.analyze()
        self.assertNotIn("titles_sampled", self.losses())
        self.assertRegex(self.warnings("by-process"), "(?s)briefer ones are missing.*titles_cut")

    def test_titles_in_an_inner_namespace_are_counted_as_not_read(self):
        worker = self.worker(*AS_ROOT, STACKREEL, "record", "-e", "heap", "--", "unshare", "--pid",
                             "--fork")
        self.wait_until(lambda: self.ask("select 1 from losses where reason = 'titles_not_read'"),
                        "the loss")
        self.end(worker, interrupt=False)
        self.assertIn("titles_not_read", self.warnings("by-process"))
        self.assertNotIn("briefer", self.warnings("by-process"))

    def test_a_title_that_never_rests_takes_little_of_the_log(self):
        worker = self.worker()
        recorder = self.begin("--pid", worker.pid)
        self.assertGreater(self.tell(worker, f"flicker {FLICKER_MS}"), 20 * FLICKER_MS)
        self.await_title("worker: request *")
        self.end(recorder)
        seconds = self.value("select duration_ns / 1e9 from recordings")
        self.assertLess(len(page.Log(self.dir / "run.reel").titles), 12 + 1.5 * seconds)

    def test_a_title_outlasts_the_wrap(self):
        worker = self.worker(STACKREEL, "record", "--size", "64K", "--")
        self.tell(worker, "title worker: early")
        self.await_title("worker: early")
        names = iter(range(100000))

        def has_wrapped_past_it():
            self.tell(worker, "spin 20")  # the wrap is dated by events
            for _ in range(50):
                self.stackreel("mark", "run.reel", f"{next(names)} {os.urandom(120).hex()}")
            return self.ask(f"select 1 from recordings where complete_from_ns > {logged_ns}")

        logged_ns = self.ask("select duration_ns from recordings")[0]["duration_ns"]
        self.wait_until(has_wrapped_past_it, "the wrap", timeout=120)
        worker.communicate()
        self.analyze()
        self.assertEqual(self.rows("select title from processes"), [("worker: early",)])


class Servers(Titled):
    """The titles are compared with those that the kernel shows."""

    def test_nginx_launched_and_attached(self):
        port = free_port()
        (self.dir / "nginx.conf").write_text(NGINX_CONFIG.format(port=port, page="page"))
        self.dir.chmod(0o777)
        launcher = self.start(*AS_USER, public_stackreel(), "record", "--", "/usr/sbin/nginx", "-p",
                              self.dir, "-e", "stderr", "-c", "nginx.conf")
        self.wait_until(lambda: accepts(port), "the server")
        master, = children_of(launcher.pid)

        def await_workers(earlier=()):
            def are_there():
                pids = set(children_of(master))
                return len(pids) == 2 and not pids & set(earlier) and all(
                    self.ask(f"select 1 from processes where pid = {pid} and title glob '*worker*'")
                    for pid in pids)

            self.wait_until(are_there, "the workers")
            return {pid: title_of(pid) for pid in (master, *children_of(master))}

        def check(truth):
            found = {row["pid"]: row["title"] for row in self.by_process("wall", "--idle", "with")}
            self.assertEqual({pid: found[pid] for pid in truth}, truth)

        launched = await_workers()
        self.await_title("nginx: master process *")
        (self.dir / "run.reel").rename(self.dir / "launched.reel")
        recorder = self.begin("--pid", master)
        os.kill(master, signal.SIGHUP)  # new workers
        attached = await_workers(launched)
        self.end(recorder)
        check(attached)
        grouped = self.by_process("wall", "by=title", "--idle", "with")
        self.assertGreaterEqual(
            {row["title"]: row["processes"] for row in grouped}["nginx: worker process"], 2)
        (self.dir / "launched.reel").replace(self.dir / "run.reel")
        self.end(launcher)
        check({pid: title for pid, title in launched.items() if pid != master})
        self.assertIn((launched[master],), self.rows("select title from process_titles"))

    def test_postgres_launched_and_attached(self):
        self.dir.chmod(0o777)
        self.execute(*AS_USER, POSTGRES / "initdb", "--no-sync", "--locale=C", "-U", "postgres",
                     "-A", "trust", "data")
        port = free_port()
        client = "-h", "127.0.0.1", "-p", port, "-U", "postgres"
        launcher = self.start(*AS_USER, public_stackreel(), "record", "--", POSTGRES / "postgres",
                              "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F")
        self.wait_until(lambda: self.execute(POSTGRES / "pg_isready", *client,
                                             status=None).returncode == 0, "the server")
        master, = children_of(launcher.pid)

        def connect():
            session = self.start(POSTGRES / "psql", *client, "-At")
            print("select pg_backend_pid();", file=session.stdin, flush=True)
            pid = int(session.stdout.readline())
            self.wait_until(lambda: self.ask(
                f"select 1 from processes where pid = {pid} and title glob '* idle'"), "its title")
            return pid, title_of(pid)

        def check(pid, title):
            self.assertRegex(title, re.escape("postgres: postgres postgres 127.0.0.1("))
            found = {row["pid"]: row["title"] for row in self.by_process("wall", "--idle", "with")}
            self.assertEqual(found[pid], title)
            self.assertLessEqual({"postgres: checkpointer", "postgres: walwriter"},
                                 set(found.values()))

        launched = connect()
        (self.dir / "run.reel").rename(self.dir / "launched.reel")
        recorder = self.begin("--pid", master)
        attached = connect()
        self.end(recorder)
        check(*attached)
        (self.dir / "launched.reel").replace(self.dir / "run.reel")
        self.end(launcher)
        check(*launched)
