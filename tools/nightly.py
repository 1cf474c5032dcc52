"""Stamps the version as today's nightly of the next release: 1.2.3 becomes 1.2.4.dev20300131."""

import datetime
from pathlib import Path

from packaging.version import Version

from tensorbrook._src import version


def nightly(current, day):
    """It sorts after `current` and before the next release. A nightly only gets the new date."""
    parsed = Version(current)
    patch = parsed.micro + (not parsed.is_devrelease)
    return f"{parsed.major}.{parsed.minor}.{patch}.dev{day:%Y%m%d}"


if __name__ == "__main__":
    stamped = nightly(version.__version__, datetime.datetime.now(datetime.UTC))
    source = Path(version.__file__)
    old, new = (f'__version__ = "{each}"' for each in (version.__version__, stamped))
    source.write_text(source.read_text().replace(old, new))
    print(stamped)
