"""The tool under the name minidump-stackwalk, called as that tool's users call it."""

import json

import pytest

from support import minidump as md
from support.made_dump import CODE, STACK, context, one_thread
from support.stacks import report, stackwalk
from support.symbol_server import cached_files, serving

DEBUG_ID = "0" * 31 + "A1"
KEY = f"app.pdb/{DEBUG_ID}/app.sym"
SYMBOLS = f"MODULE windows x86_64 {DEBUG_ID} app.pdb\nFUNC 0 100 0 work\n".encode()


@pytest.fixture
def dump(tmp_path):
    registers = context("amd64", rip=CODE + 16, rsp=STACK)
    made = one_thread("windows", "amd64", registers, modules=("app.exe",))
    codeview = made.add(b"RSDS" + bytes(15) + b"\x0a\1\0\0\0app.pdb\0")
    (module,) = made.entries(md.MODULES, md.MODULE)
    made.set_entries(md.MODULES, md.MODULE, [(*module[:4], *codeview)])
    (thread,) = made.entries(md.THREADS, md.THREAD)
    made.set_entries(md.THREADS, md.THREAD, [thread, (2, *thread[1:])])
    made.set_exception(1, 0xC0000005, context=made.add(registers))
    return made.write(tmp_path / "crash.dmp")


@pytest.fixture
def store(tmp_path):
    (tmp_path / "store" / KEY).parent.mkdir(parents=True)
    (tmp_path / "store" / KEY).write_bytes(SYMBOLS)
    return tmp_path / "store"


def top_function(result):
    return result["crashing_thread"]["frames"][0]["function"]


def test_it_prints_the_json_of_stack(dump, store):
    expected = report("--symbols", store, dump)
    assert top_function(expected) == "work"
    for arguments in ([dump, store], ["--json", dump, "--", "absent", store],
                      ["--symbols-path", store, dump], [dump, f"--symbols-path={store}"]):
        done = stackwalk(*arguments)
        assert json.loads(done.stdout) == expected and not done.stderr
    assert stackwalk("--pretty", dump, store).stdout == json.dumps(expected, indent=2) + "\n"


def test_symbols_are_missing_only_if_a_place_was_named(dump, tmp_path):
    (tmp_path / "empty").mkdir()
    for places in ([], [tmp_path / "empty"]):
        (module,) = json.loads(stackwalk(dump, *places).stdout)["modules"]
        assert module["missing_symbols"] == bool(places)


def test_text_and_both_at_once(dump, store, tmp_path):
    text = stackwalk("--human", dump, store).stdout
    assert "Thread 1 (crashed)" in text and "Thread 2" in text
    brief = stackwalk("--brief", "--cyborg", tmp_path / "json", "--pretty", dump, store).stdout
    assert text.startswith(brief) and " work " in brief and "Thread 2" not in brief
    assert top_function(json.loads((tmp_path / "json").read_text())) == "work"


def test_a_crash_servers_call(dump, tmp_path):
    extra = {"ModuleSignatureInfo": json.dumps({"Example Ltd": ["other.dll", "app.exe", 7]}),
             "ThreadIdNameMapping": '1:"Main",2:"I/O, slow",', "CPUMicrocodeVersion": "0x2f"}
    (tmp_path / "extra").write_text(json.dumps(extra))
    with serving() as server:
        server.replies["/" + KEY] = SYMBOLS
        done = stackwalk(
            "--evil-json=extra", "--symbols-cache=cache", "--symbols-tmp=.", "--no-color",
            f"--symbols-url={server.url}/", "--output-file=out", "--log-file=log", "--json",
            "--verbose=error", "--features", "unstable-all", "--no-interactive",
            "--use-local-debuginfo", "--recover-function-args",
            "--symbols-download-timeout-secs", 60, dump, cwd=tmp_path,
        )
    assert done.stdout == done.stderr == (tmp_path / "log").read_text() == ""
    assert cached_files(tmp_path / "cache") == [tmp_path / "cache" / KEY]
    result = json.loads((tmp_path / "out").read_text())
    (module,) = result["modules"]
    assert top_function(result) == "work" and module["symbol_url"] == f"{server.url}/{KEY}"
    assert module["cert_subject"] == "Example Ltd" and result["modules_contains_cert_info"]
    assert [thread["thread_name"] for thread in result["threads"]] == ["Main", "I/O, slow"]
    assert result["system_info"]["cpu_microcode_version"] == "0x2f"


def test_the_log(dump, tmp_path):
    assert "absent: there is no such" in stackwalk("--verbose=warn", dump, "absent").stderr
    done = stackwalk("--evil-json", dump, dump)
    assert "crash.dmp: the file is not JSON" in done.stderr and json.loads(done.stdout)["threads"]
    done = stackwalk("--log-file=log", "--output-file=out", "absent.dmp", cwd=tmp_path, status=1)
    assert not done.stderr and "absent.dmp" in (tmp_path / "log").read_text()
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("arguments, complaint", [
    ("--dump x", "not supported"), ("--json --human x", "only one"), ("--json", "give a minidump"),
    ("--json --brief x", "--brief"), ("--human --pretty x", "--pretty"),
    ("--features=all x", "stable-all"), ("--verbose=loud x", "trace"), ("-m x", "unknown option"),
    ("--symbols-download-timeout-secs=soon x", "seconds"),
])
def test_wrong_usage(arguments, complaint):
    done = stackwalk(*arguments.split(), status=2)
    assert complaint in done.stderr and "Try 'minidump-stackwalk --help'" in done.stderr


def test_help_and_version():
    assert "--symbols-url" in stackwalk("--help").stdout
    assert stackwalk("-V").stdout.startswith("minidump-stackwalk ")
