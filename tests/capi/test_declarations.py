"""What can be checked without building the library."""

import re

import pytest

from tensorbrook._src.capi import boundary, declarations, entry
from tensorbrook._src.cli.main import main


def _names(text):
    return set(re.findall(r"\bTFE?_[A-Z][a-z]\w+|\bTF_PRun\w*", text))


def test_headers_docs_and_code_agree_on_what_is_missing(pytestconfig):
    entry.load_functions()
    declared = {name for _, name, _ in declarations.python_functions()}
    assert boundary.EXPORTED.keys() <= declared
    missing = declared - boundary.EXPORTED.keys()
    marked = "".join(h.read_text().partition("---- Missing")[2] for h in declarations.HEADERS)
    assert _names(marked) & declared == missing
    page = (pytestconfig.rootpath / "docs/c.md").read_text()
    section = page.partition("### Missing functions")[2].partition("\n#")[0]
    assert _names(section) == missing


def test_a_missing_compiler_takes_one_line_to_report(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CC", str(tmp_path / "absent"))
    with pytest.raises(SystemExit, match="1"):
        main(["libtensorflow", str(tmp_path / "out")])
    assert re.fullmatch(
        r"tensorbrook libtensorflow: There is no C compiler.*\n", capsys.readouterr().err
    )
    assert not list(tmp_path.rglob("libtensorflow*"))
