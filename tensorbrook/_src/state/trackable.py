"""Objects that know their saveable children by name."""

from __future__ import annotations


class Trackable:
    """An object that checkpoints and SavedModels can reach, and restore by its path."""
