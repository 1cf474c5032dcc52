"""The version, the locks and the list of supported Pythons."""

import datetime
import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tools.nightly import nightly


@pytest.fixture
def root(pytestconfig):
    return pytestconfig.rootpath


@pytest.fixture
def project(root):
    return tomllib.loads((root / "pyproject.toml").read_text())["project"]


def test_a_nightly_sorts_between_two_releases():
    first = nightly("1.2.3", datetime.date(2030, 1, 31))
    second = nightly(first, datetime.date(2030, 2, 1))
    assert (first, second) == ("1.2.4.dev20300131", "1.2.4.dev20300201")
    assert Version("1.2.3") < Version(first) < Version(second) < Version("1.2.4")


def test_every_list_of_pythons_is_the_same(root, project):
    lists = [
        " ".join(project["classifiers"]),
        re.search("PYTHON_VERSIONS := .*", (root / "Makefile").read_text())[0],
        re.search(r"python: \[.*", (root / ".github/workflows/ci.yml").read_text())[0],
    ]
    locked = sorted(path.stem for path in root.glob("requirements/*.txt"))
    assert [re.findall(r"3\.\d+", text) for text in lists] == [locked] * len(lists)


def requirements_of(project, extra):
    for requirement in map(Requirement, project["optional-dependencies"][extra]):
        if requirement.name == project["name"]:
            for inner in requirement.extras:
                yield from requirements_of(project, inner)
        else:
            yield requirement


def test_locks_are_plain_pins_that_satisfy_the_project(root, project):
    wanted = [*map(Requirement, project["dependencies"]), *requirements_of(project, "dev")]
    for lock in root.glob("requirements/*.txt"):
        lines = [line for line in lock.read_text().splitlines() if not line.startswith("#")]
        assert all(re.fullmatch(r"[\w.-]+==[\w.]+", line) for line in lines)
        pins = dict(line.split("==") for line in lines)
        platform = {"sys_platform": "linux", "platform_machine": "x86_64"}
        for each in wanted:
            if each.marker is None or each.marker.evaluate(platform):
                pin = pins.get(canonicalize_name(each.name))
                assert pin and pin in each.specifier, f"Run `make lock`: {lock.name} lacks {each}"
