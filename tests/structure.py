"""Checks that includes run one way, and that no source files call each other in a circle.

Usage: structure.py ROOT BUILD [FILE...]

Calls are read from BUILD's objects, so a build that is older than a source file is refused. With
FILEs, only the faults that involve one of them are reported.
"""

import collections
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# What each folder may include, by the start of a header's path.
MAY_INCLUDE = {
    "common/": ["common/"],
    "format/": ["common/", "format/"],
    "recorder/": ["common/", "format/", "recorder/"],
    "schema/": ["schema/"],
    "analyzer/": ["common/", "format/", "schema/", "analyzer/"],
    "cli/": ["common/", "cli/", "analyzer/analyzer.h", "recorder/recorder.h"],
}

# Files that match the first pattern must not include what matches the second.
MUST_NOT_INCLUDE = [
    (r"common/(?!binary/)", r"(gelf|libelf)\.h|elfutils/", "in common/, only binary/ uses libelf"),
    (r"(?!analyzer/store/)", r"sqlite3", "only analyzer/store/ uses SQLite"),
    (r"analyzer/(?!store/)", r"analyzer/store/.*/", "a store's own headers are private"),
    (r"(?!common/arch/)", r".*\b(x86_64|aarch64)/", "only common/arch/ names a processor's folder"),
    (r"format/(?!read/)", r"format/read/", "the log's writer does without its reader"),
    (r"recorder/collector/", r"recorder/sources/", "the collector does not know its sources"),
]

LIBRARIES = ("libstackreel.so", "libstackreel.a")

Symbols = dict[str, set[str]]  # by source file
Graph = dict[str, dict[str, str]]  # for each file, those that it uses and a symbol of each


def product_files(root: Path) -> list[str]:
    return sorted(str(path.relative_to(root))
                  for folder in MAY_INCLUDE for path in (root / folder).rglob("*.[chS]"))


def includes_of(root: Path, file: str) -> Iterator[str]:
    """Headers of the project by their path from the root, however they are spelled."""
    text = (root / file).read_text()
    for name in re.findall(r'(?m)^\s*#\s*include\s*["<](.*?)[">]', text):
        beside = os.path.normpath(Path(file).parent / name)
        yield beside if (root / beside).is_file() else os.path.normpath(name)


def check_includes(root: Path) -> Iterator[str]:
    for file in product_files(root):
        folder = file.split("/")[0] + "/"
        for header in includes_of(root, file):
            is_ours = (root / header).is_file() or header.startswith(tuple(MAY_INCLUDE))
            if is_ours and not header.startswith(tuple(MAY_INCLUDE[folder])):
                yield f"{file} includes {header}: {folder} may include only " + ", ".join(
                    MAY_INCLUDE[folder])
            for files, headers, rule in MUST_NOT_INCLUDE:
                if re.match(files, file) and re.match(headers, header):
                    yield f"{file} includes {header}: {rule}"


def symbols(path: Path, *options: str) -> set[str]:
    listing = subprocess.run(["nm", "--format=just-symbols", *options, path], check=True,
                             stdout=subprocess.PIPE, text=True).stdout
    return set(listing.split())


def objects_of(root: Path, build: Path) -> dict[str, list[Path]]:
    objects = collections.defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = os.path.relpath(Path(entry["file"]).resolve(), root)
        if file.startswith(tuple(MAY_INCLUDE)):
            words = shlex.split(entry["command"])
            objects[file].append(Path(entry["directory"], words[words.index("-o") + 1]))
    return objects


def unbuilt_files(root: Path, objects: dict[str, list[Path]]) -> Iterator[str]:
    for file in product_files(root):
        # Other processors' files are not compiled.
        if file.endswith(".h") or (file.startswith("common/arch/") and file not in objects):
            continue
        changed = (root / file).stat().st_mtime
        if file not in objects or any(not path.exists() or path.stat().st_mtime < changed
                                      for path in objects[file]):
            yield file


def symbols_by_file(objects: dict[str, list[Path]], *options: str) -> Symbols:
    return {file: {name for path in paths for name in symbols(path, "--extern-only", *options)}
            for file, paths in objects.items()}


def add_inline_functions(root: Path, defined: Symbols, used: Symbols) -> None:
    """They leave no symbol. Those of x.h count as x.c's, and as used where they are named."""
    includes = {file: list(includes_of(root, file)) for file in product_files(root)}
    inline = {file: set(re.findall(r"\binline\b[^;{]*?(\w+)\([^()]", (root / file).read_text()))
              for file in includes if file.endswith(".h") and file[:-1] + "c" in defined}
    for file in used:
        words = set(re.findall(r"(\w+)\(", (root / file).read_text()))
        headers = [file]
        for header in headers:
            headers += [name for name in includes.get(header, ()) if name not in headers]
            for name in inline.get(header, set()) & words:
                defined[header[:-1] + "c"].add(f"{name} ({header})")
                used[file].add(f"{name} ({header})")


def shortest_circle(graph: Graph, start: str) -> list[str]:
    paths, seen = collections.deque([[start]]), set()
    while paths:
        path = paths.popleft()
        for used in graph[path[-1]]:
            if used == start:
                return path
            if used not in seen:
                seen.add(used)
                paths.append([*path, used])
    return []


def check_circles(defined: Symbols, used: Symbols) -> Iterator[str]:
    graph = {file: {other: min(shared) for other in sorted(defined)
                    if other != file and (shared := used[file] & defined[other])}
             for file in sorted(used)}
    circles = {frozenset(circle): circle
               for file in reversed(graph) if (circle := shortest_circle(graph, file))}
    for circle in sorted(circles.values()):
        steps = zip(circle, circle[1:] + circle[:1])
        yield "a circle: " + ", ".join(f"{a} uses {graph[a][b]} of {b}" for a, b in steps)


def check_libraries(build: Path, defined: Symbols) -> Iterator[str]:
    for name in LIBRARIES:
        (library,) = build.glob(f"lib*/{name}")
        linked = symbols(library, "--defined-only")
        for file in sorted(defined):
            if file.startswith("format/read/") and defined[file] & linked:
                yield f"{name} holds {file}: the profiled program never reads a log"


def check(root: Path, build: Path) -> Iterator[str]:
    yield from check_includes(root)
    objects = objects_of(root, build)
    if not objects:
        sys.exit(f"{build} is not a build of {root}")
    if unbuilt := list(unbuilt_files(root, objects)):
        sys.exit(f"{build} is out of date for " + ", ".join(unbuilt))
    # Calls of the C library are not calls of the files that interpose on it.
    libc = subprocess.run(["gcc", "-print-file-name=libc.so.6"], check=True,
                          stdout=subprocess.PIPE, text=True).stdout.strip()
    interposed = symbols(Path(libc), "--dynamic", "--without-symbol-versions")
    defined = {file: names - interposed
               for file, names in symbols_by_file(objects, "--defined-only").items()}
    used = symbols_by_file(objects, "--undefined-only")
    add_inline_functions(root, defined, used)
    yield from check_circles(defined, used)
    yield from check_libraries(build, defined)


def main(root: str, build: str, *files: str) -> str | None:
    faults = check(Path(root).resolve(), Path(build).resolve())
    return "\n".join(fault for fault in faults
                     if not files or any(file in fault for file in files)) or None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
