import re

import pytest

from tensorbrook._src.core import settings
from tools.snapshot import settings_in_code

NAME = "TENSORBROOK_MMAP"
READ_BY_NAME = r"""(?:environ(?:\.get\(|\[)|getenv\()"([A-Z_]+)\""""


def test_the_page_lists_every_variable_and_no_other_of_ours(pytestconfig):
    root = pytestconfig.rootpath
    source = "".join(path.read_text("utf-8") for path in root.glob("tensorbrook/**/*.py"))
    rows = "".join(re.findall(r"^\| .*?\|", (root / "docs/settings.md").read_text("utf-8"), re.M))
    assert set(re.findall(r"TENSORBROOK_\w+", rows)) == settings_in_code()
    assert set(re.findall(READ_BY_NAME, source)) <= set(re.findall(r"`(\w+)`", rows))


@pytest.mark.parametrize("default", [False, True])
def test_a_switch_takes_the_usual_spellings(default, monkeypatch):
    meanings = dict.fromkeys(["1", "on", "True", "YES", " yes\r"], True)
    meanings |= dict.fromkeys(["0", "Off", "FALSE", "no"], False) | {"": default}
    for text, meaning in meanings.items():
        monkeypatch.setenv(NAME, text)
        assert settings.switch(NAME, default) is meaning


@pytest.mark.parametrize("text", ["2", "enabled", "of"])
def test_any_other_value_gets_the_list(text, monkeypatch):
    monkeypatch.setenv(NAME, text)
    with pytest.raises(
        ValueError, match=f"{NAME} is '{text}'.* 1, on, true, yes, 0, off, false, no"
    ):
        settings.switch(NAME, default=True)
