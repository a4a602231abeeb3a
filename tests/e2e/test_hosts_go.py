"""Go programs that the loader preloads the library into, because `record` did not start them."""

import functools

from comparison import USERS, Comparison, is_counted
from harness import PERF_LEVEL, PROGRAMS
from program_cache import compile_go
from truth import AS_USER, is_denied_perf_events, public_folder, public_stackreel


@functools.cache
def build_go(cgo):
    """Both are position-independent, so that they share the compiled runtime."""
    program = public_folder() / ("with_cgo" if cgo else "pure_go")
    sources = ["go_signals.go", "go_calls_c.go"] if cgo else ["go_signals.go"]
    compile_go(["-buildmode=pie"], [PROGRAMS / "hosts" / source for source in sources], program,
               cache=public_folder() / "cache")
    program.chmod(0o755)
    return program


def is_sampled_from_outside(run):
    """Go takes no signals of ours, so only root is sure to have samples."""
    is_counted(run)
    if str(run.setting) == "root/auto":
        run.assertGreater(run.total("cpu"), 0.8 * run.facts["cpu"])


class Go(Comparison):
    def test_started_through_env(self):
        self.compare("env", build_go(cgo=False), check=is_sampled_from_outside)

    def test_started_by_a_script(self):
        script = self.dir / "start.sh"
        script.write_text(f'#!/bin/sh\n{build_go(cgo=False)}\necho "status $?"\n')
        script.chmod(0o755)
        self.compare(script, check=is_sampled_from_outside)

    def test_cgo_started_through_env(self):
        self.compare("env", build_go(cgo=True), check=is_sampled_from_outside)

    def test_cgo_started_directly(self):
        """Without perf events nothing of it could be recorded, so `record` refuses."""
        program, users = build_go(cgo=True), dict(USERS)
        if PERF_LEVEL > 2 and is_denied_perf_events(AS_USER):
            self.dir.chmod(0o777)
            refusal = self.execute(*users.pop("user"), public_stackreel(), "record", "--", program,
                                   status=1)
            self.assertIn("perf_event_paranoid", refusal.stderr)
        self.compare(program, users=users, check=is_sampled_from_outside)
