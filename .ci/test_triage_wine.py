"""The whole loop under Wine: crash, dump, store and triage, with the signatures of Linux."""

from support import failures, wine
from support.hosts import library_flags
from support.run import run, unspool

# Wine's heap lets a double free pass, so a plain abort takes its place.
WAYS = {name: way for name, way in failures.SIX_WAYS.items() if name != "free"}
WAYS["abort"] = failures.Way(failures.SIGNATURES["abort"], "FATAL_APP_EXIT")
MINGW = "/usr/lib/gcc/x86_64-w64-mingw32/12-win32"
BUILDS = {
    "dwarf": ["x86_64-w64-mingw32-g++", "-O0", "-Wl,--build-id"],
    "pdb": ["clang++-19", "--target=x86_64-w64-mingw32", "-O2", "-gcodeview", "-fuse-ld=lld",
            f"-L{MINGW}", "-Wl,--pdb="],
}


def test_the_store_alone_gives_six_groups_of_twenty(tmp_path, monkeypatch):
    for version, command in BUILDS.items():
        built = tmp_path / "built" / version / "app.exe"
        built.parent.mkdir(parents=True)
        run(*command, "-g", "-static", "-DWITH_HANDLER", failures.SOURCE, "-o", built,
            *library_flags("windows-x64"), "-Wl,--stack,1048576")
    unspool("store", tmp_path / "store", tmp_path / "built")

    with wine.running_server():
        for version in BUILDS:
            monkeypatch.setenv("UNSPOOL_CRASH_VERSION", version)
            program = tmp_path / "app.exe"
            run("x86_64-w64-mingw32-strip", "-o", program, tmp_path / "built" / version / "app.exe")
            for way in list(WAYS) * 10:
                wine.run_in_prefix(wine.WINE_64, program, way, f"dumps/{version}/{way}",
                                   cwd=tmp_path, status=None)
            program.unlink()
    found = failures.groups("--symbols", tmp_path / "store", tmp_path / "dumps")
    failures.check_six_groups(found, WAYS, BUILDS)
