"""Checks that each folder of src/ includes only itself, the public headers and lower layers."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src"
LAYERS = [
    ["base"],
    ["os", "machine"],
    ["format"],
    ["module"],
    ["runtime"],
    ["unwind", "symbol", "locate", "instrument"],
    ["stack"],
    ["source"],
    ["profile", "snapshot", "self"],
    ["output"],
    ["crash"],
    ["cli"],
]
LAYER_OF = {folder: number for number, folders in enumerate(LAYERS) for folder in folders}
HOST_TEST = re.compile(r"#\s*(if|ifdef|ifndef|elif)\b.*(_WIN32|__linux__|__APPLE__)")


def faults(path: Path) -> Iterator[str]:
    folder = path.relative_to(SOURCE).parts[0]
    if folder not in LAYER_OF:
        yield f"{path}: {folder}/ is in no layer"
        return
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if include := re.match(r'#\s*include\s+"([^"]+)"', line):
            target = include[1].split("/")[0]
            if target != folder and LAYER_OF.get(target, len(LAYERS)) >= LAYER_OF[folder]:
                yield f"{path}:{number}: {folder}/ may not include {include[1]}"
        if HOST_TEST.match(line):
            yield f"{path}:{number}: code for one host belongs in a file of its own"


def main() -> int:
    files = [path for path in sorted(SOURCE.rglob("*")) if path.suffix in (".c", ".h", ".cpp")]
    found = [fault for path in files for fault in faults(path)]
    print(*found, sep="\n", end="\n" if found else "")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
