import pytest

from support import findable


def two_builds(build, factory):
    folder = factory.mktemp("findable")
    return build(folder / "wanted", 1), build(folder / "other", 2)


@pytest.fixture(scope="session")
def elf_builds(tmp_path_factory):
    return two_builds(findable.build_elf, tmp_path_factory)


@pytest.fixture(scope="session")
def pe_builds(tmp_path_factory):
    return two_builds(findable.build_pe, tmp_path_factory)


@pytest.fixture(scope="session")
def macho_builds(tmp_path_factory):
    return two_builds(findable.build_macho, tmp_path_factory)


@pytest.fixture
def elf(elf_builds):
    return elf_builds[0]


@pytest.fixture
def pe(pe_builds):
    return pe_builds[0]


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"
