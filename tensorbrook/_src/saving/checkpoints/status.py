"""What `Checkpoint.restore` returns."""

from __future__ import annotations

from typing import Any, Self

from tensorbrook._src.saving.checkpoints.restoring import BaseRestoration, listing


class LoadStatus:
    """Says how well a checkpoint and a program match, which improves as objects are created.

    It has no restoration if there was no checkpoint to restore.
    """

    def __init__(self, restoration: BaseRestoration | None) -> None:
        self._restoration = restoration

    def _require_restoration(self) -> BaseRestoration:
        if self._restoration is None:
            raise AssertionError(
                "No checkpoint was given (save_path=None), so nothing is restored."
            )
        return self._restoration

    def _fail(self, message: str) -> AssertionError:
        self.expect_partial()  # A warning would only say it again.
        return AssertionError(message)

    def assert_consumed(self) -> Self:
        """Raises unless every saved value has its object, and every object its value."""
        self.assert_existing_objects_matched()
        restoration = self._require_restoration()
        if keys := restoration.unused_keys():
            path = restoration.reader.path
            raise self._fail(f"These values in {path} matched no object:{listing(keys)}")
        return self

    def assert_existing_objects_matched(self) -> Self:
        """Raises unless every object that exists has its value. Saved values may be left over."""
        restoration = self._require_restoration()
        if paths := restoration.unrestored_paths():
            path = restoration.reader.path
            raise self._fail(f"These objects have no value in {path}:{listing(paths)}")
        return self

    def assert_nontrivial_match(self) -> Self:
        """Raises if nothing but the root was matched."""
        restoration = self._require_restoration()
        if not restoration.matched_anything:
            raise self._fail(
                f"Nothing except the root object matched {restoration.reader.path}, which holds:"
                + listing(restoration.reader.tensors)
            )
        return self

    def expect_partial(self) -> Self:
        """Silences the warning about saved values that no object takes."""
        if self._restoration is not None:
            self._restoration.expect_partial = True
        return self

    def run_restore_ops(self, session: Any = None) -> None:
        """Has nothing left to do, since values are restored as soon as they are matched."""

    initialize_or_restore = run_restore_ops

    def __del__(self) -> None:
        # From here on nobody can call expect_partial.
        if self._restoration is not None:
            self._restoration.warn_of_mismatch(is_final=False)
