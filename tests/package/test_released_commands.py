"""The commands, flags and JSON fields of a release are still there, as abi/ lists them."""

import json

import pytest

from support import stacks
from support.made_recording import write_recording
from support.run import BUILD, ROOT, UNSPOOL, run, unspool
from support.symbols import build_inlined, functions_of

RELEASE = ROOT / "abi" / "0.1.0"


def read_list(name):
    """Each line is a subject, a colon, and words."""
    lines = (RELEASE / name).read_text().splitlines()
    rows = [line.split(": ") for line in lines if not line.startswith("#")]
    return [(subject, word) for subject, words in rows for word in words.split()]


@pytest.mark.parametrize("command", sorted(dict(read_list("flags.txt"))))
def test_flags(command):
    program, *words = command.split()
    path = UNSPOOL if program == "unspool" else BUILD / "drop-in" / program
    for flag in (flag for owner, flag in read_list("flags.txt") if owner == command):
        assert "Usage:" in run(path, *words, *flag.split("=", 1), "--help").stdout, flag
    run(path, *words, "--no-such-flag", "--help", status=2)


def fields_of(value, path=""):
    """Such as "threads[].frames[].line=int". A field that is null has no type."""
    if value is None:
        return {path}
    fields = {path, f"{path}={type(value).__name__}"}
    if isinstance(value, list):
        fields.update(*(fields_of(item, f"{path}[]") for item in value))
    if isinstance(value, dict):
        fields.update(*(fields_of(item, f"{path}.{key}") for key, item in value.items()))
    return fields


def stack_documents(folder):
    program = stacks.build("crashes.c")
    core = stacks.crash(program, "sort thread", folder)
    lines = unspool("stack", "--json", core, program.parent, status=1).stdout.splitlines()
    return [json.loads(line) for line in lines]


def symbolize_documents(folder):
    program = build_inlined(folder, "-no-pie")
    address = hex(functions_of(program)["second_unit"][10])
    return [json.loads(unspool("symbolize", "--json", "-e", program, address).stdout)]


def firefox_documents(folder):
    recording = write_recording(folder, [b"outer", b"inner"], {(7, 7): b"app"}, [(7, 7, [0, 1])])
    unspool("report", "-o", folder / "profile.json", *recording)
    return [json.loads((folder / "profile.json").read_text())]


DOCUMENTS = {"stack": stack_documents, "symbolize": symbolize_documents,
             "report": firefox_documents}


@pytest.mark.parametrize("command", DOCUMENTS)
def test_json_fields(command, tmp_path):
    released = {path.removesuffix(".") + "." + field for subject, field in read_list("fields.txt")
                for owner, path in [subject.split()] if owner == command}
    today = set().union(*map(fields_of, DOCUMENTS[command](tmp_path)))
    assert released and released - today == set()
