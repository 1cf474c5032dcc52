"""What `tensorbrook check` prints, and its exit status."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from tensorbrook._src.cli.checking.names import Gap, gap_in
from tensorbrook._src.cli.checking.project import Place, Project
from tensorbrook._src.cli.terminal import note, printable

_SOME_MISSING, _SOME_UNREAD = 1, 2
# For each gap, the places that meet it and the whole name that each uses.
_Findings = dict[Gap, dict[tuple[Place, str], None]]


def _findings(project: Project) -> tuple[set[str], _Findings]:
    """All the names that are used, and the gaps. After a branch, one working name is enough."""
    used: set[str] = set()
    found: _Findings = {}
    supplied = project.supplied()
    for place, meanings in project.uses():
        used.add(meanings[0])
        gaps = [gap for gap in map(gap_in, meanings) if gap and gap.name not in supplied]
        if len(gaps) == len(meanings):
            found.setdefault(gaps[0], {})[place, meanings[0]] = None
    return used, dict(sorted(found.items()))


def _as_json(project: Project, used: set[str], missing: _Findings) -> str:
    report = {
        "files": len(project.scans),
        "used": sorted(used),
        "missing": [
            {
                "name": gap.name,
                "reason": gap.reason,
                "uses": [{"name": name, **place._asdict()} for place, name in uses],
            }
            for gap, uses in missing.items()
        ],
        "unread": [{**place._asdict(), "reason": reason} for place, reason in project.unread],
    }
    return json.dumps(report, indent=2)


def _print(project: Project, used: set[str], missing: _Findings) -> None:
    for gap, uses in missing.items():
        print(printable(f"{gap.name} {gap.reason}"))
        for place, name in uses:
            print(printable(f"  {place}: {name}"))
    unread = f"; {len(project.unread)} could not be read" if project.unread else ""
    print(
        f"{len(missing)} missing, of {len(used)} TensorFlow name(s) used "
        f"in {len(project.scans)} file(s){unread}"
    )


def main(options: argparse.Namespace) -> None:
    project = Project()
    for path in options.paths:
        if not Path(path).exists():
            raise ValueError(f"there is no file or folder {path}")
        project.add(Path(path))
    if not project.scans and not project.unread:
        raise ValueError(f"there is no script or notebook in {', '.join(options.paths)}")
    used, found = _findings(project)
    for place, reason in project.unread:
        note(f"{place}: not read: {reason}")
    missing = {gap: uses for gap, uses in found.items() if not gap.needs_extra}
    for gap in sorted(found.keys() - missing.keys()):
        note(f"{gap.name} was not checked: it {gap.reason}")
    if options.json:
        print(_as_json(project, used, missing))
    else:
        _print(project, used, missing)
    if missing or project.unread:
        sys.stdout.flush()
        sys.exit(_SOME_MISSING if missing else _SOME_UNREAD)
