"""Holds a build of libunspool for Linux on x86_64 to the interface that abi/ records.

abidiff compares the functions and the types that they reach. Flags and register numbers are in
no function's type, so their values are listed apart.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
HEADERS = ROOT / "include" / "unspool"
LIBRARY_RECORD, CONSTANTS_RECORD = "libunspool.xml", "constants.txt"
# The caller states the size of these structs, or only reads them through the library's pointer.
MAY_GROW = {"usp_context_options", "usp_walker_options", "usp_symbolizer_options", "usp_walk",
            "usp_frame", "usp_guest_state", "usp_symbol", "usp_snapshot_thread", "usp_crash",
            "usp_crash_options", "usp_walker_counters", "usp_language_call", "usp_module_identity",
            "usp_stacks_options", "usp_trace_frame"}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def hide_private_types(corpus: ElementTree.Element) -> None:
    """abidw would tell public headers by their bare names, which internal ones share."""
    text = "".join(header.read_text() for header in HEADERS.iterdir())
    public = set(re.findall(r"struct (\w+) \{", text))
    for struct in list(corpus.iter("class-decl")):
        name, identifier = struct.attrib["name"], struct.attrib["id"]
        if name not in public:
            struct.clear()
            struct.attrib.update({"name": name, "is-struct": "yes", "is-declaration-only": "yes",
                                  "id": identifier})
    while True:
        used = {element.get("type-id") for element in corpus.iter()}
        unused = [(unit, item) for unit in corpus.iter("abi-instr") for item in unit
                  if "id" in item.attrib and item.get("id") not in used]
        if not unused:
            return
        for unit, item in unused:
            unit.remove(item)


def describe_library(library: Path) -> ElementTree.Element:
    corpus = ElementTree.fromstring(output_of(
        "abidw", "--exported-interfaces-only", "--drop-undefined-syms", "--no-corpus-path",
        "--no-comp-dir-path", "--no-show-locs", "--no-elf-needed", "--short-locs",
        "--type-id-style", "hash", library))
    hide_private_types(corpus)
    # abidiff stops reading, in silence, at a unit whose file has the name of an earlier one.
    for number, unit in enumerate(corpus.iter("abi-instr")):
        unit.set("path", f"{number}-{unit.get('path')}")
    return corpus


def save(corpus: ElementTree.Element, path: Path) -> None:
    ElementTree.indent(corpus)
    path.write_text(ElementTree.tostring(corpus, encoding="unicode") + "\n")


def undo_growth(corpus: ElementTree.Element, recorded: ElementTree.Element) -> None:
    """abidiff's own suppression of appended fields would excuse every other change too."""
    sizes = {struct.get("name"): struct.get("size-in-bits")
             for struct in recorded.iter("class-decl") if struct.get("name") in MAY_GROW}
    for struct in corpus.iter("class-decl"):
        size = sizes.get(struct.get("name"))
        if size and int(struct.get("size-in-bits", 0)) > int(size):
            struct.set("size-in-bits", size)
            struct[:] = [field for field in struct
                         if int(field.attrib["layout-offset-in-bits"]) < int(size)]


def list_constants() -> list[str]:
    with tempfile.NamedTemporaryFile(suffix=".o") as compiled:
        output_of("gcc", "-g", "-fno-eliminate-unused-debug-types", "-c", "-xc", "-I",
                  HEADERS.parent, HEADERS / "unspool.h", "-o", compiled.name)
        entries = output_of("readelf", "--debug-dump=info", compiled.name)
    pairs = re.findall(r"\b(USP_\w+)\n.*DW_AT_const_value *: (\w+)", entries)
    return [f"{name} {int(value, 0)}" for name, value in pairs]


def record(library: Path, folder: Path) -> None:
    save(describe_library(library), folder / LIBRARY_RECORD)
    (folder / CONSTANTS_RECORD).write_text("".join(f"{line}\n" for line in list_constants()))


def check(library: Path, folder: Path) -> bool:
    lost = set((folder / CONSTANTS_RECORD).read_text().splitlines()) - set(list_constants())
    for constant in sorted(lost):
        print(f"This constant has gone or changed: {constant}", flush=True)
    corpus = describe_library(library)
    undo_growth(corpus, ElementTree.parse(folder / LIBRARY_RECORD).getroot())
    with tempfile.NamedTemporaryFile() as current:
        save(corpus, Path(current.name))
        command: list[str | Path] = ["abidiff", "--no-added-syms", "--no-default-suppression",
                                     folder / LIBRARY_RECORD, current.name]
        return subprocess.run(command).returncode == 0 and not lost


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("--folder", type=Path, default=ROOT / "abi", help="of the record")
    parser.add_argument("--record", action="store_true", help="take in what has been added")
    options = parser.parse_args()
    is_first = options.record and not (options.folder / LIBRARY_RECORD).exists()
    if not is_first and not check(options.library, options.folder):
        print("Programs that were built against the recorded interface would break.")
        return 1
    if options.record:
        record(options.library, options.folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
