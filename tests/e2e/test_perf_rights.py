"""Who may attach at this machine's kernel.perf_event_paranoid. tests/matrix.sh runs each level."""

from harness import PERF_LEVEL
from truth import AS_ROOT, Truth, build, public_stackreel


def user_with(capability):
    return (*AS_ROOT, "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
            f"--inh-caps={capability}", f"--ambient-caps={capability}")


def root_without(capabilities):
    return (*AS_ROOT, "setpriv", f"--bounding-set={capabilities}")


class Rights(Truth):
    def attach(self, who, status):
        """Attaches to a process of the same user, and returns what `record` said."""
        self.dir.chmod(0o777)
        script = 'sleep 60 >&- 2>&- & "$0" record -o $$.reel --duration 50ms --pid $!; s=$?; ' \
                 "kill $!; exit $s"
        return self.execute(*who, "sh", "-c", script, public_stackreel(), status=status).stderr

    def is_kept_out(self, who):
        """By the kernel's own answer: one without a distribution's patch takes 3 and 4 as 2."""
        return PERF_LEVEL > 2 and self.execute(*who, build("truth/perf_allowed.c"),
                                               status=None).returncode != 0

    def test_sys_admin_is_enough_at_any_level(self):
        self.assertNotIn("warning", self.attach(user_with("+sys_admin"), 0))

    def test_perfmon_is_enough_up_to_level_2(self):
        container = root_without("-sys_admin")
        if self.is_kept_out(container):
            self.assertIn("--cap-add SYS_ADMIN", self.attach(container, 1))
        else:
            self.assertNotIn("warning", self.attach(container, 0))

    def test_an_ordinary_user_is_told_of_the_level(self):
        user = user_with("-all")
        messages = self.attach(user, int(self.is_kept_out(user)))
        self.assertEqual("perf_event_paranoid" in messages, PERF_LEVEL > 1, messages)
        self.assertNotIn("PERFMON", messages)
