"""Demangling, against LLVM's tools and against names that are built to do harm."""

import random
import re
from pathlib import Path

import pytest

from support.run import PROGRAMS, run, tool

HASH = "17h0123456789abcdefE"


def demangle(names, *plain):
    """In a small stack, as a thread may have."""
    text = "".join(name + "\n" for name in names)
    command = "prlimit", "--stack=262144", tool("demangle"), *plain
    return run(*command, input=text).stdout.split("\n")[:-1]


def defined_names(path, *flags):
    names = run("llvm-nm-19", "--defined-only", "-j", *flags, path).stdout.split()
    return sorted({re.sub(r"@@?[A-Z][\w.]*$", "", name) if flags else name for name in names})


@pytest.fixture(scope="module")
def clang_names():
    return defined_names(next(Path("/usr/lib/llvm-19/lib").glob("libclang-cpp.so.19*")), "-D")


def compile_names(folder, target):
    run("clang++-19", "-std=c++20", f"--target={target}", "-c", "-ffunction-sections",
        PROGRAMS / "mangled.cpp", "-o", folder / "mangled.o")
    return defined_names(folder / "mangled.o")


@pytest.mark.parametrize("name, full, plain", [
    ("main", "main", "main"),
    ("i", "i", "i"),
    ("_Z", "_Z", "_Z"),
    ("_Read_file", "_Read_file", "_Read_file"),
    ("_DYNAMIC", "_DYNAMIC", "_DYNAMIC"),
    ("work.cold", "work.cold", "work.cold"),
    ("ns::f(int)", "ns::f(int)", "ns::f(int)"),
    ("example.com/m@v2.F", "example.com/m@v2.F", "example.com/m@v2.F"),
    ("_ZNK2ns1A1fIiEEvT_", "void ns::A::f<int>(int) const", "ns::A::f<int>"),
    ("__ZN1A1fB5cxx11Ev", "A::f[abi:cxx11]()", "A::f[abi:cxx11]"),
    ("_ZN1AcvT_IiEEv", "A::operator int<int>()", "A::operator int<int>"),
    ("_Z1fi.cold", "f(int) (.cold)", "f"),
    ("_Z1fi.llvm.123", "f(int) (.llvm.123)", "f"),
    ("_Z1fi@plt", "f(int)@plt", "f@plt"),
    ("_Z1fi@@LIB_1.0", "f(int)@@LIB_1.0", "f"),
    ("puts@plt", "puts@plt", "puts@plt"),
    ("puts@GLIBC_2.2.5", "puts@GLIBC_2.2.5", "puts"),
    ("_ZThn8_N1A1fEi", "non-virtual thunk to A::f(int)", "non-virtual thunk to A::f"),
    ("___Z1fi_block_invoke", "invocation function for block in f(int)",
     "invocation function for block in f"),
    ("_f@8", "f", "f"),
    ("@f@8", "f", "f"),
    ("_f@@16", "_f", "_f"),
    ("__Z1fi@4", "f(int)", "f"),
    ("?f@A@ns@@QEBAHPEAVB@@@Z", "ns::A::f(class B *) const", "ns::A::f"),
    ("??$f@VB@@@@YAXXZ", "f<class B>(void)", "f<B>"),
    ("??1A@@UEAA@XZ", "A::~A(void)", "A::~A"),
    ("_ZN3foo3barE", "foo::bar", "foo::bar"),
    (f"_ZN3foo3bar{HASH}.llvm.12", "foo::bar", "foo::bar"),
    (f"_ZN28_$LT$$RF$T$u20$as$u20$a..B$GT$6$u3b1${HASH}", None, None),
    (f"__ZN30_$LT$$RF$T$u20$as$u20$a..B$GT$6$u3b1${HASH}", "<&T as a::B>::α", "<&T as a::B>::α"),
    ("_RNvCs123_5crate4main.llvm.7", "crate::main", "crate::main"),
    ("_D3foo3bari", "foo.bar", "foo.bar"),
    ("_Dmain", "D main", "D main"),
    ("_DTOR_LIST", None, None),
    ("_D1m1C1fMxFAyaZv.part.0", "m.C.f(immutable(char)[]) const", "m.C.f"),
    ("_D1m1fFiZ1gMFlZv", "m.f(int).g(long)", "m.f(int).g"),
    ("_D1m1fFDFiZvZ1gMQi", "m.f(void(int) delegate).g(int)", "m.f(void(int) delegate).g"),
    ("_DTi16_D1m1C1fMFZv", "non-virtual thunk to m.C.f()", "non-virtual thunk to m.C.f"),
    ("_DThn16_1m1C1fMFZv", "non-virtual thunk to m.C.f()", "non-virtual thunk to m.C.f"),
])
def test_name(name, full, plain):
    assert demangle([name]) == [full or name]
    assert demangle([name], "plain") == [plain or name]


def test_large_program(clang_names):
    expected = run("llvm-cxxfilt-19", input="\n".join(clang_names)).stdout.splitlines()
    assert len(expected) > 30000 and demangle(clang_names) == expected
    plain = demangle(clang_names, "plain")
    assert not [name for name in plain if name.startswith("_Z")]


def test_current_cpp(tmp_path):
    names = compile_names(tmp_path, "x86_64-linux-gnu")
    assert demangle(names) == run("llvm-cxxfilt-19", *names).stdout.splitlines()
    raw = [name for name in demangle(names) if name.startswith("_Z")]
    assert raw == ["_ZZL8closuresvENK3$_0clIjJcdEEEDaT_DpT0_"]  # which is beyond LLVM 19


def test_msvc(tmp_path):
    names = [name for name in compile_names(tmp_path, "x86_64-pc-windows-msvc") if name[0] == "?"]
    flags = "--no-access-specifier", "--no-calling-convention", "--no-member-type"
    lines = run("llvm-undname-19", *flags, "--no-return-type", *names).stdout.splitlines()
    assert len(names) > 8 and demangle(names) == lines[1::3]


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust(tmp_path, flags):
    source = "pub struct S<T>(T); impl<T> Drop for S<T> { fn drop(&mut self) {} }\n" \
             "pub fn größe() { let f = || { S(&[1u8]); }; f() }"
    run("/usr/bin/rustc", "-", "--crate-type=lib", "--crate-name=demo", "--emit=obj", *flags, "-o",
        tmp_path / "demo.o", input=source)
    names = [name for name in defined_names(tmp_path / "demo.o") if name[:2] in ("_Z", "_R")]
    readable = demangle(names)
    assert "demo::größe" in readable and not re.search(r"\$|::h[0-9a-f]{16}", "".join(readable))
    assert any(re.fullmatch(r"<demo::S<.*> as core::ops::drop::Drop>::drop", n) for n in readable)


@pytest.fixture(scope="module")
def d_names():
    """The functions of D's standard library."""
    library = run("gdc", "-print-file-name=libgphobos.a").stdout.strip()
    return sorted(set(re.findall(r" [TtW] (_D\w+)$", run("llvm-nm-19", library).stdout, re.M)))


def test_d(d_names):
    expected = run("c++filt", "-s", "dlang", input="\n".join(d_names)).stdout.splitlines()
    ours = demangle(d_names)
    known = [i for i, name in enumerate(d_names) if expected[i] != name]
    assert len(known) > 10000 and [ours[i] for i in known] == [expected[i] for i in known]
    assert len([name for name in ours if name.startswith("_D")]) < 10
    assert all(map(str.startswith, ours, demangle(d_names, "plain")))


@pytest.mark.parametrize("name", [
    "_D1m1C1fMxFNaKAyaHiG4lDFiZvPUYiB2ilNhG4fZv",
    "_D1m__T1tTS1m1SVAyaa2_410aVde18P1VHiiA1i1N2VS1m1SS2i7nVai65S_D1m1gFZvX1cZ4__S16__ctorMFZv",
], ids=["types", "values"])
def test_d_names_that_its_library_lacks(name):
    assert [name] != demangle([name]) == run("c++filt", "-s", "dlang", name).stdout.splitlines()


def d_doubling():
    """Each parameter is a map from the one before it to the same."""
    return "_D1fFHiiHQeQg" + "HQgQi" * 60 + "Zv"


def base36(number):
    return (base36(number // 36) if number >= 36 else "") + chr(
        number % 36 + (48 if number % 36 < 10 else 55))


def rust_doubling():
    """Each tuple holds the one before it twice."""
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
    name, previous = "INvC1a1fTuuE", len("INvC1a1f")
    for _ in range(50):
        back = f"B{digits[(previous - 1) // 62]}{digits[(previous - 1) % 62]}_"
        name, previous = f"{name}T{back}{back}E", len(name)
    return f"_R{name}E"


def msvc_doubling():
    name = "?$A@H@"
    for _ in range(60):
        name = f"?$A@V{name}@V1@V1@@"
    return f"?f@{name}@YAXXZ"


HARMFUL = {
    "deep pointers": "_Z1f" + "P" * 100000 + "i",
    "deep templates": "_Z1f" + "1AI" * 20000 + "i" + "E" * 20000,
    "deep vendor types": "_Z1f" + "u1aI" * 20000 + "i" + "E" * 20000,
    "deep packs": "_Z1fI" + "Tp" * 50000 + "TyiEvv",
    "deep expressions": "_Z1fIX" + "ng" * 50000 + "Li1EEEvv",
    "long chain": "_ZN" + "1a" * 50000 + "E",
    "cycle": "_ZN1AcvT_IS0_EEv",
    "doubling": "_Z1f1AIiE" + "".join(f"S_IS{base36(i)}_S{base36(i)}_E" for i in range(60)),
    "short doubling": "_Z1f1AIiE" + "".join(f"S_IS{base36(i)}_S{base36(i)}_E" for i in range(13)),
    "nested expansions": "_Z1fIJ" + "i" * 50 + "EEv" + "DpFvT_" * 20 + "E" * 20,
    "deep msvc": "?f@@YAX" + "PA" * 2000 + "H@Z",
    "doubling msvc": msvc_doubling(),
    "deep rust": "_RINvC1a1f" + "R" * 50000 + "uE",
    "doubling rust": rust_doubling(),
    "deep d": "_D1fF" + "P" * 4000 + "iZv",
    "d cycle": "_D1fFPQbZv",
    "doubling d": d_doubling(),
}


@pytest.mark.parametrize("kind", HARMFUL)
def test_harmful_name_comes_back_raw(kind):
    assert demangle([HARMFUL[kind]]) == [HARMFUL[kind]]
    assert len(demangle([HARMFUL[kind]], "plain")) == 1


def test_damaged_names(clang_names, d_names, tmp_path):
    chance = random.Random(1)
    seeds = chance.sample(clang_names, 300) + [f"_ZN9$LT$a$GT${HASH}", rust_doubling()[:60]] * 20
    seeds += compile_names(tmp_path, "x86_64-pc-windows-msvc") * 10
    seeds += chance.sample(d_names, 300)
    names = []
    for name in seeds * 40:
        at, start = chance.randrange(len(name)), chance.randrange(len(name))
        names.append(name[:at] + name[start:start + chance.randrange(6)] + name[at + 1:])
        names.append(name[:at])
    assert len(demangle(names)) == len(demangle(names, "plain")) == len(names)
