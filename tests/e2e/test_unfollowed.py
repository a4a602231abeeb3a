"""`record` gives the real cause when a program does not join the recording."""

import re
import shutil

from harness import STACKREEL
from truth import AS_ROOT, Truth, build, denying


class Unfollowed(Truth):
    def causes(self, *command):
        said = self.profile(*command, record=("-e", "heap"), status=None).stderr
        return dict(re.findall(r"warning: (\S+) was not recorded: (.*)", said))

    def assertCause(self, causes, program, pattern):
        self.assertEqual(list(causes), [program])
        self.assertRegex(causes[program], pattern)
        self.assertNotIn("setuid", causes[program] + self.value("select meaning from losses"))

    def test_a_nested_record(self):
        self.assertCause(self.causes(STACKREEL, "record", "-o", "inner.reel", "/bin/true"),
                         "/bin/true", "another `stackreel record`")

    def test_a_tight_limit(self):
        for limit in ("-v 3000", "-d 200", "-n 3"):
            with self.subTest(limit):
                self.assertCause(self.causes("sh", "-c", f"ulimit {limit}; /bin/true"),
                                 "/bin/true", f"`ulimit {limit}`")

    def test_a_sandbox(self):
        self.assertCause(self.causes(*denying("socket"), "/bin/true"), "/bin/true", "seccomp")

    def test_each_program_has_its_own_cause(self):
        shutil.copy(build("hosts/processes.c", "-static"), self.dir / "static")
        shutil.copy("/usr/bin/true", self.dir / "special")
        self.execute(*AS_ROOT, "chown", "65533", "special")
        self.execute(*AS_ROOT, "chmod", "4755", "special")
        causes = self.causes("sh", "-c", "ulimit -v 9000000; ./static; ./special; ./static; true")
        self.assertEqual(self.losses()["exec_not_followed"], 3)
        self.assertEqual({program: cause.split()[2] for program, cause in causes.items()},
                         {"./static": "statically", "./special": "setuid,"})

    def test_a_relative_name_may_be_another_files(self):
        (self.dir / "sub").mkdir()
        for name in ("same", "sub/other"):
            shutil.copy(build("hosts/processes.c", "-static"), self.dir / name)
        shutil.copy("/usr/bin/true", self.dir / "sub/same")
        causes = self.causes("sh", "-c", "cd sub; ./other; ulimit -n 3; ./same")
        self.assertIn(f"if it is {self.dir.resolve()}/same; otherwise it ran under `ulimit -n 3`",
                      causes["./same"])
        self.assertIn("static", causes["./other"])
