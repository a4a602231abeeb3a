"""Keeps compiled test programs in the folder that STACKREEL_PROGRAM_CACHE names, if it is set.

An emulated machine takes ten seconds to compile one, so it uses those that were made outside.
An entry is a line of JSON with the state of every file that was read, and then the program."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

CACHE = os.environ.get("STACKREEL_PROGRAM_CACHE")


def file_state(path):
    status = os.stat(path)
    return [status.st_size, status.st_mtime_ns]


def restore(entry, program):
    try:
        inputs, _, contents = entry.read_bytes().partition(b"\n")
        if any(file_state(path) != state for path, state in json.loads(inputs).items()):
            return False
    except OSError:
        return False
    program.write_bytes(contents)
    return True


def save(entry, inputs, program):
    with contextlib.suppress(OSError):  # this user may have no right to write there
        entry.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=entry.parent, delete=False) as file:
            file.write(json.dumps(inputs).encode() + b"\n" + program.read_bytes())
        os.chmod(file.name, 0o644)
        os.replace(file.name, entry)


def compile_and_list_inputs(command, program):
    """The compiler and the linker each write a rule for make, which names what they read."""
    compiled, linked = program.with_suffix(".compiled"), program.with_suffix(".linked")
    subprocess.run([*command, "-o", program, f"-Wl,--dependency-file={linked}"], check=True,
                   env={**os.environ, "DEPENDENCIES_OUTPUT": str(compiled)})
    names = {shutil.which(command[0]), *filter(os.path.isfile, command)}
    for rules in filter(Path.exists, (compiled, linked)):
        words = re.findall(r"(?:\\ |\S)+", rules.read_text())
        names.update(word.replace("\\ ", " ") for word in words)
        rules.unlink()
    return {name: file_state(name) for name in names if os.path.isfile(name)}


def entry_for(command):
    key = repr([shutil.which(command[0]), *command])
    return Path(CACHE) / hashlib.sha256(key.encode()).hexdigest()


def compile_program(command, program, scratch):
    """Runs gcc or g++. A command that uses the folder `scratch` never comes again, and is not kept."""
    command = [str(word) for word in command]
    if not CACHE or any(str(scratch) in word for word in command):
        subprocess.run([*command, "-o", program], check=True)
    elif not restore(entry_for(command), program):
        save(entry_for(command), compile_and_list_inputs(command, program), program)


def compile_go(flags, sources, program, cache):
    """Runs `go build`, with cgo, on files that import only the standard library."""
    command = ["go", "build", *flags, *map(str, sources)]
    if CACHE and restore(entry_for(command), program):
        return
    subprocess.run(["go", "build", *flags, "-o", program, *sources], check=True,
                   env={**os.environ, "GOCACHE": str(cache), "GOPROXY": "off", "CGO_ENABLED": "1"})
    if CACHE:
        inputs = [shutil.which("go"), *map(str, sources)]
        save(entry_for(command), {name: file_state(name) for name in inputs}, program)
