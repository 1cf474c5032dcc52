"""Matching and replacing with regular expressions in RE2's syntax."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tensorbrook._src.core.facts import Array, Fact
from tensorbrook._src.core.shapes import Shape
from tensorbrook._src.ops import rules
from tensorbrook._src.ops.regex_syntax import compile_pattern
from tensorbrook._src.ops.string_arrays import attribute_bytes, define_string_op, map_items


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _shape_given_scalars(x: Fact, *patterns: Fact) -> Shape:
    for fact, name in zip(patterns, ("pattern", "rewrite"), strict=False):
        rules.with_rank(fact, 0, name)
    return x.shape


def _full_match(x: Array, *, pattern: str) -> Array:
    match = compile_pattern(pattern).fullmatch
    return map_items(lambda data: match(_text(data)) is not None, x, dtype=bool)


define_string_op(
    "StaticRegexFullMatch",
    "input: string -> output: bool",
    "pattern: string",
    shape=rules.same_shape,
    kernel=_full_match,
)

define_string_op(
    "RegexFullMatch",
    "input: string, pattern: string -> output: bool",
    shape=_shape_given_scalars,
    kernel=lambda x, pattern: _full_match(x, pattern=_text(pattern.item())),
)


def _parse_rewrite(rewrite: str, groups: int) -> list[str | int]:
    """The literal pieces of a replacement, and the numbers of the groups between them."""
    pieces: list[str | int] = []
    for piece in re.split(r"(?s)(\\.?)", rewrite):
        if not piece.startswith("\\") or piece == "\\\\":
            pieces.append(piece.removeprefix("\\"))
        elif re.fullmatch("[0-9]", piece[1:]) and int(piece[1]) <= groups:
            pieces.append(int(piece[1]))
        else:
            raise ValueError(
                f"`rewrite` holds {piece}, but a backslash must come before another, or before "
                f"the number of one of the pattern's {groups} groups"
            )
    return pieces


def _matches(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Successive matches. Unlike in Python, none is empty where the one before it ended."""
    position, last_end = 0, -1
    while position <= len(text) and (match := pattern.search(text, position)):
        if match.end() == last_end:
            position += 1
        else:
            position = last_end = match.end()
            yield match


def _replace(x: Array, *, pattern: str, rewrite: str, replace_global: bool) -> Array:
    compiled = compile_pattern(pattern)
    pieces = _parse_rewrite(rewrite, compiled.groups)

    def replace(data: bytes) -> bytes:
        text, copied = _text(data), 0
        parts = []
        for match in _matches(compiled, text):
            parts.append(text[copied : match.start()])
            parts += [piece if isinstance(piece, str) else match[piece] or "" for piece in pieces]
            copied = match.end()
            if not replace_global:
                break
        return attribute_bytes("".join(parts) + text[copied:])

    return map_items(replace, x)


define_string_op(
    "StaticRegexReplace",
    "input: string -> output: string",
    "pattern: string; rewrite: string; replace_global: bool = True",
    shape=rules.same_shape,
    kernel=_replace,
)

define_string_op(
    "RegexReplace",
    "input: string, pattern: string, rewrite: string -> output: string",
    "replace_global: bool = True",
    shape=_shape_given_scalars,
    kernel=lambda x, pattern, rewrite, *, replace_global: _replace(
        x,
        pattern=_text(pattern.item()),
        rewrite=_text(rewrite.item()),
        replace_global=replace_global,
    ),
)
