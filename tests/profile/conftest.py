import pytest
from support.run import compile_program


@pytest.fixture(scope="session")
def profiled(tmp_path_factory):
    return compile_program("profiled.c", tmp_path_factory.mktemp("profiled") / "profiled")


@pytest.fixture(scope="session")
def profiled_32(tmp_path_factory):
    output = tmp_path_factory.mktemp("profiled") / "profiled"
    return compile_program("profiled.c", output, compiler="i686-linux-gnu-gcc")


@pytest.fixture(scope="session")
def compared(tmp_path_factory):
    return compile_program("compared.c", tmp_path_factory.mktemp("compared") / "compared", "-g")
