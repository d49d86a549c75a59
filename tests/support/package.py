"""Builds the examples against the installed package, as an embedder would."""

import os
import re

from support.run import BUILD, ROOT, run

SANITIZERS = re.search(r"UNSPOOL_SANITIZE:STRING=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]
FLAGS = ["-O2", "-g", "-Wall", "-Wextra", "-Werror"]
FLAGS += [f"-fsanitize={SANITIZERS}"] * bool(SANITIZERS)


def compile_against(libraries, source, output, *options, static=False):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(libraries / "pkgconfig")}
    query = ["pkg-config", "--cflags", "--libs", *["--static"] * static, "unspool"]
    flags = run(*query, env=environment).stdout.split()
    flags = ["-l:libunspool.a" if static and flag == "-lunspool" else flag for flag in flags]
    if "-static-libstdc++" in options:
        flags = [flag for flag in flags if flag != "-lstdc++"]
    run("g++" if source.suffix == ".cpp" else "gcc", *FLAGS, *options, source, "-o", output,
        "-pthread", *flags, f"-Wl,-rpath,{libraries}")
    return output


def compile_example(name, output, libraries, static=False):
    source, = (ROOT / "examples").glob(f"{name}.c*")
    return compile_against(libraries, source, output, static=static)
