"""The check of the source tree's shape, on small trees that each have one fault or none."""

import sys

import pytest

from support.run import ROOT, run

PUBLIC = "USP_API int\nusp_name(int address);\n"
DEFINITION = "int usp_name(int address) {\n    return address;\n}\n"


def uses(*headers):
    return "".join(f'#include "{header}"\n' for header in headers)


@pytest.mark.parametrize("files, fault", [
    ({"unwind/a.c": uses("unwind/a.h", "base/b.h"), "unwind/a.h": "", "base/b.h": ""}, None),
    ({"base/a.c": uses("unwind/b.h")}, "unwind/ is not below base/"),
    ({"unwind/a.c": uses("symbol/b.h")}, "symbol/ is not below unwind/"),
    ({"unwind/a.c": "int b = usp_name(1);", "symbol/b.c": DEFINITION}, "calls usp_name"),
    ({"unwind/a.c": "/* As usp_name does. */", "symbol/b.c": DEFINITION}, None),
    ({"base/a.c": uses("base/b.h"), "base/b.h": uses("base/a.h")}, "a circle"),
    ({"os/linux/a.c": uses("os/b.h"), "os/b.c": uses("os/a.h")}, "a circle"),
    ({"source/x/a.c": uses("source/y/b.h"), "source/y/c.c": uses("source/x/d.h")}, "source/x/"),
    ({"source/x/a.c": uses("source/b.h"), "source/c.c": uses("source/x/d.h")}, None),
    ({"base/a.c": "#ifdef _WIN32\n#endif\n"}, "code for one host"),
    ({"misc/a.c": ""}, "misc/ is in no layer"),
])
def test_faults_are_found(files, fault, tmp_path):
    for name, text in {"../include/public.h": PUBLIC, **files}.items():
        path = (tmp_path / "src" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    done = run(sys.executable, ROOT / "scripts" / "check_layers.py", tmp_path, status=None)
    assert done.returncode == (1 if fault else 0), done.stdout + done.stderr
    assert fault in done.stdout if fault else not done.stdout
