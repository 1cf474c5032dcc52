"""What a kernel may know of the device that it runs for, and of the group that it runs in."""

from __future__ import annotations

import threading


class _Lane(threading.local):
    # The device's index. Each has random streams of its own, and its place in a collective.
    index = 0
    # Set when another member of the group has failed, so that waiting for it is futile.
    cancelled: threading.Event | None = None


lane = _Lane()
