"""Scripts that generate files of the repository. Run them as `python -m tools.NAME`."""
