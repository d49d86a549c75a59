"""Checks the shape of src/: each folder depends only on lower layers, and nothing forms a circle.

A file depends on the headers that it includes, and on the files that define the public functions
that it calls, since the public headers would otherwise hide a dependency on a higher layer.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
LAYERS = [
    ["base"],
    ["os", "machine"],
    ["format", "disassembly", "net"],
    ["module"],
    ["runtime"],
    ["unwind", "symbol", "locate", "instrument"],
    ["stack"],
    ["source"],
    ["profile", "snapshot", "self"],
    ["triage", "backtrace"],
    ["output", "saved"],
    ["crash", "heap", "agent"],
    ["cli"],
]
LAYER_OF = {folder: number for number, folders in enumerate(LAYERS) for folder in folders}
HOST_FOLDERS = {"linux", "macos", "windows", "posix", "fallback"}

INCLUDE = re.compile(r'#\s*include\s+"([^"]+)"')
HOST_TEST = re.compile(r"#\s*(if|ifdef|ifndef|elif)\b.*(_WIN32|__linux__|__APPLE__)")
COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
PUBLIC_DECLARATION = re.compile(r"^USP_API\b[^;]*?\b(usp_\w+)\(", re.MULTILINE)
DEFINITION = re.compile(r"^(?=\w)[^;{}=\n]*?\b(usp_\w+)\([^;{}]*\{", re.MULTILINE)


class Dependency(NamedTuple):
    """Both paths are relative to src/."""

    user: Path
    line: int
    used: Path
    action: str

    def __str__(self) -> str:
        return f"src/{self.user}:{self.line}: {self.action}"


Sources = dict[Path, str]


def read_code(path: Path) -> str:
    """Without comments, but with every line in its place."""
    return COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), path.read_text())


def find_dependencies(sources: Sources, public: set[str]) -> Iterator[Dependency]:
    home = {name: path for path, code in sources.items()
            for name in DEFINITION.findall(code) if name in public}
    for path, code in sources.items():
        for number, line in enumerate(code.splitlines(), 1):
            if include := INCLUDE.match(line):
                yield Dependency(path, number, Path(include[1]), f"includes {include[1]}")
            for name in re.findall(r"\busp_\w+", line):
                if name in home:
                    yield Dependency(path, number, home[name], f"calls {name} of {home[name]}")


def file_faults(sources: Sources) -> Iterator[str]:
    for path, code in sources.items():
        if path.parts[0] not in LAYER_OF:
            yield f"src/{path}: {path.parts[0]}/ is in no layer"
        for number, line in enumerate(code.splitlines(), 1):
            if HOST_TEST.match(line):
                yield f"src/{path}:{number}: code for one host belongs in a file of its own"


def layer_faults(dependencies: list[Dependency]) -> Iterator[str]:
    for dependency in dependencies:
        user, used = dependency.user.parts[0], dependency.used.parts[0]
        if used != user and LAYER_OF.get(used, len(LAYERS)) >= LAYER_OF.get(user, 0):
            yield f"{dependency}, but {used}/ is not below {user}/"


def unit_of(path: Path) -> tuple[str, ...]:
    """A header and its code are one unit, whichever host's folder that code is in."""
    return tuple(part for part in path.with_suffix("").parts if part not in HOST_FOLDERS)


def edges_of(dependency: Dependency) -> Iterator[tuple[str, str]]:
    """The edge between two units, and between the two sibling subfolders that hold them, if any."""
    user, used = unit_of(dependency.user), unit_of(dependency.used)
    if user != used:
        yield "/".join(user), "/".join(used)
    for depth in range(2, min(len(user), len(used))):
        if user[:depth - 1] == used[:depth - 1] and user[depth - 1] != used[depth - 1]:
            yield "/".join(user[:depth]) + "/", "/".join(used[:depth]) + "/"


def circle_faults(dependencies: list[Dependency]) -> Iterator[str]:
    graph: dict[str, dict[str, Dependency]] = {}
    for dependency in dependencies:
        for user, used in edges_of(dependency):
            graph.setdefault(user, {}).setdefault(used, dependency)
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
        steps = [graph[user].pop(used) for user, used in zip(circle, circle[1:])]
        yield "\n  ".join([f"a circle: {' -> '.join(circle)}", *map(str, steps)])


def find_faults(root: Path) -> list[str]:
    sources = {path.relative_to(root / "src"): read_code(path)
               for path in sorted((root / "src").rglob("*")) if path.suffix in (".c", ".h", ".cpp")}
    public = {name for header in (root / "include").rglob("*.h")
              for name in PUBLIC_DECLARATION.findall(read_code(header))}
    dependencies = list(find_dependencies(sources, public))
    return [*file_faults(sources), *layer_faults(dependencies), *circle_faults(dependencies)]


def main() -> int:
    """Checks the tree that the argument names, or else this one."""
    faults = find_faults(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT)
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
