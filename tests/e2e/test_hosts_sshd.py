"""OpenSSH's server, which forks, runs itself again, changes its root and user, and uses seccomp."""

import os

from comparison import SETTINGS, TIMEOUT, Comparison
from harness import STACKREEL, free_port
from truth import AS_ROOT, HIGH_RATES

# The server gets accounts and a /run of its own, so it needs nothing of the machine's.
PRIVATE_FILES = """mount --bind passwd /etc/passwd && mount -t tmpfs -o mode=755 none /run &&
                   mkdir -m 755 /run/sshd && exec "$@" """
ACCOUNTS = """\
root:*:0:0::/:/bin/false
sshd:*:65533:65534::/run/sshd:/bin/false
guest:*:65534:65534::/:/bin/sh
"""
CONFIGURATION = """\
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/guest_key.pub
PidFile {folder}/pid
AllowUsers guest
AuthenticationMethods publickey
StrictModes no
UsePAM no
"""


class Sshd(Comparison):
    def prepare(self, run, port):
        for key in ("host_key", "guest_key"):
            run.execute("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
        (run.dir / "passwd").write_text(ACCOUNTS)
        (run.dir / "config").write_text(CONFIGURATION.format(port=port, folder=run.dir))
        for public in ("passwd", "guest_key.pub"):
            (run.dir / public).chmod(0o644)

    def log_in(self, *recorder):
        run, port = self.new_run(), free_port()
        self.prepare(run, port)
        server = run.start(*AS_ROOT, "unshare", "--mount", "sh", "-c", PRIVATE_FILES, "sh",
                           *recorder, "/usr/sbin/sshd", "-D", "-e", "-f", run.dir / "config")
        pid_file = run.dir / "pid"
        self.wait_until(lambda: server.poll() is not None or
                        (pid_file.exists() and pid_file.read_text()), "sshd", TIMEOUT)
        if server.poll() is not None:
            self.fail(server.stderr.read())
        try:
            client = run.execute(
                "ssh", "-F", "none", "-p", port, "-i", "guest_key", "-oBatchMode=yes",
                "-oIdentityAgent=none", "-oStrictHostKeyChecking=no",
                "-oUserKnownHostsFile=known_hosts", "guest@127.0.0.1", "id -u; wc -c",
                input="x" * 1_000_000, status=None, timeout=TIMEOUT)
        finally:
            run.execute(*AS_ROOT, "sh", "-c", "kill $(cat pid)")
        _, log = server.communicate(timeout=TIMEOUT)
        self.assertEqual(client.stdout.split(), ["65534", "1000000"], client.stderr + log)
        self.assertEqual((client.returncode, server.returncode), (0, 0), log)
        return run

    def test_a_login(self):
        self.log_in()
        for setting in SETTINGS:
            if setting.user == "root":
                with self.subTest(str(setting)):
                    run = self.log_in(STACKREEL, "record", "-o", "run.reel", *HIGH_RATES,
                                      "--cpu-clock", setting.clock, "--")
                    run.execute(*AS_ROOT, "chown", os.geteuid(), "run.reel")
                    run.analyze()
                    self.assertGreater(run.total("cpu"), 0)
                    self.assertGreater(run.total("alloc"), 0)
