"""From the arguments of each Dataset method to what it makes: a spec, and a stage's arguments."""

from __future__ import annotations

from typing import Any

# An element spec, a kind of cursor, and the arguments for `plans.plan_tensor`.
Recipe = tuple[Any, ...]
