r"""Translates patterns from RE2's syntax to that of Python's `re`.

The two agree on little beyond the basics: in RE2 `\w`, `\d` and `\b` know only ASCII while case
folding does not, `$` does not match before a last newline, and flags may change in mid-pattern.
So each atom is rewritten to a form that needs no flag, and each class to its ranges of code points.
"""

from __future__ import annotations

import functools
import itertools
import re
import sys
import unicodedata
from collections.abc import Callable

from tensorbrook._src.ops.unicode_scripts import script_numbers, script_of

Ranges = list[tuple[int, int]]

_MOST_REPETITIONS = 1000
# Bytes that are not UTF-8 are decoded as surrogates, and nothing matches them.
_SURROGATES = (0xD800, 0xDFFF)
_ESCAPED = dict(zip("afnrtv", "\a\f\n\r\t\v", strict=True))
_ASSERTIONS = {"A": r"\A", "z": r"\Z", "b": r"(?a:\b)", "B": r"(?!(?a:\b))"}
# The ends of each class's ranges, in pairs.
_PERL_CLASSES = {"d": "09", "s": "\t\n\f\r  ", "w": "09AZ__az"}
_POSIX_CLASSES = {
    "alnum": "09AZaz",
    "alpha": "AZaz",
    "ascii": "\x00\x7f",
    "blank": "\t\t  ",
    "cntrl": "\x00\x1f\x7f\x7f",
    "digit": "09",
    "graph": "!~",
    "lower": "az",
    "print": " ~",
    "punct": "!/:@[`{~",
    "space": "\t\r  ",
    "upper": "AZ",
    "word": "09AZ__az",
    "xdigit": "09AFaf",
}


def _paired(ends: str) -> Ranges:
    return list(zip(map(ord, ends[::2]), map(ord, ends[1::2]), strict=True))


def _complement(ranges: Ranges) -> Ranges:
    gaps, start = [], 0
    for low, high in sorted([*ranges, _SURROGATES, (sys.maxunicode + 1,) * 2]):
        if start < low:
            gaps.append((start, low - 1))
        start = max(start, high + 1)
    return gaps


def _category_of(code_point: int) -> str:
    return unicodedata.category(chr(code_point))


@functools.cache
def _ranges_by(property_of: Callable[[int], object]) -> dict[object, Ranges]:
    """For each value of a property of characters, those that have it."""
    ranges: dict[object, Ranges] = {}
    start = 0
    for value, run in itertools.groupby(map(property_of, range(sys.maxunicode + 1))):
        end = start + len(list(run))
        ranges.setdefault(value, []).append((start, end - 1))
        start = end
    return ranges


def _unicode_class(name: str) -> Ranges:
    if name == "Any":
        return _complement([])
    if name in script_numbers():
        return _ranges_by(script_of)[script_numbers()[name]]
    ranges = [
        span
        for category, spans in _ranges_by(_category_of).items()
        if name in (category, str(category)[0]) and category not in ("Cn", "Cs")
        for span in spans
    ]
    if not ranges:
        raise ValueError(f"there is no Unicode class {name!r}")
    return ranges


def _write_ranges(ranges: Ranges) -> str:
    if not ranges:
        return "(?!)"
    return "[" + "".join(f"\\U{low:08x}-\\U{high:08x}" for low, high in ranges) + "]"


class _Translator:
    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        self._position = 0
        self._flags: frozenset[str] = frozenset()

    def _take(self, expression: str) -> re.Match[str] | None:
        """Moves past `expression` if it comes next."""
        match = re.compile(expression, re.DOTALL).match(self._pattern, self._position)
        if match:
            self._position = match.end()
        return match

    def _refuse(self, reason: str) -> ValueError:
        return ValueError(f"{reason} at position {self._position}")

    def translate(self) -> str:
        result = self._alternatives()
        if self._position < len(self._pattern):
            raise self._refuse("unexpected )")
        return result

    def _alternatives(self) -> str:
        """Everything up to the end of the enclosing group, which is also where flags lapse."""
        outer_flags = self._flags
        parts: list[str] = []
        while not self._take(r"(?=\))|\Z"):
            if flags := self._take(r"\(\?(?=[imsU-])([imsU]*)(?:-([imsU]+))?\)"):
                self._set_flags(flags)
            elif quoted := self._take(r"\\Q(.*?)(?:\\E|\Z)"):
                parts += [self._folded(re.escape(character)) for character in quoted[1]]
            elif self._take(r"\|"):
                parts.append("|")
            elif repetition := self._repetition():
                if not parts or parts[-1] == "|":
                    raise self._refuse("nothing to repeat")
                if self._repetition():
                    raise self._refuse("a repetition cannot be repeated")
                parts[-1] = f"(?:{parts[-1]}){repetition}"
            else:
                parts.append(self._atom())
        self._flags = outer_flags
        return "".join(parts)

    def _set_flags(self, match: re.Match[str]) -> None:
        self._flags = self._flags.union(match[1]).difference(match[2] or "")

    def _repetition(self) -> str:
        match = self._take(r"([*+?]|\{([0-9]+)(?:,([0-9]*))?\})(\??)")
        if not match:
            return ""
        if any(int(count or 0) > _MOST_REPETITIONS for count in match.group(2, 3)):
            raise self._refuse(f"more than {_MOST_REPETITIONS} repetitions")
        is_lazy = bool(match[4]) != ("U" in self._flags)
        return match[1] + "?" * is_lazy

    def _folded(self, atom: str) -> str:
        return f"(?i:{atom})" if "i" in self._flags else atom

    def _atom(self) -> str:
        if self._take(r"\("):
            return self._group()
        if opening := self._take(r"\[(\^?)"):
            return self._class(self._class_items(), negated=bool(opening[1]))
        if self._take(r"\."):
            return _write_ranges(_complement([] if "s" in self._flags else _paired("\n\n")))
        if self._take(r"\^"):
            return "(?m:^)" if "m" in self._flags else r"\A"
        if self._take(r"\$"):
            return "(?m:$)" if "m" in self._flags else r"\Z"
        if assertion := self._take(r"\\([AzbB])"):
            return _ASSERTIONS[assertion[1]]
        if named := self._escaped_class():
            return self._class(*named)
        return self._folded(re.escape(chr(self._character())))

    def _group(self) -> str:
        outer_flags, opening = self._flags, "("
        if flags := self._take(r"\?([imsU]*)(?:-([imsU]+))?:"):
            self._set_flags(flags)
            opening = "(?:"
        elif not self._take(r"\?P?<\w+>") and self._take(r"\?"):
            raise self._refuse("RE2 has no look-around, nor this kind of group,")
        inside = self._alternatives()
        if not self._take(r"\)"):
            raise self._refuse("missing )")
        self._flags = outer_flags
        return f"{opening}{inside})"

    def _class(self, ranges: Ranges, negated: bool) -> str:
        if not negated:
            return self._folded(_write_ranges(ranges))
        # Cases are folded first and negated after.
        return self._folded("[^" + _write_ranges([*ranges, _SURROGATES])[1:])

    def _class_items(self) -> Ranges:
        ranges: Ranges = []
        start = self._position
        while self._position == start or not self._take(r"\]"):
            if named := self._posix_class() or self._escaped_class():
                ranges += _complement(named[0]) if named[1] else named[0]
                continue
            low = self._character()
            high = self._character() if self._take(r"-(?!\])") else low
            if high < low:
                raise self._refuse("a range runs backwards")
            ranges.append((low, high))
        return ranges

    def _posix_class(self) -> tuple[Ranges, bool] | None:
        match = self._take(r"\[:(\^?)(\w*):\]")
        if match and match[2] not in _POSIX_CLASSES:
            raise self._refuse(f"there is no class {match[0]}")
        return match and (_paired(_POSIX_CLASSES[match[2]]), bool(match[1]))

    def _escaped_class(self) -> tuple[Ranges, bool] | None:
        """The ranges of the named class that comes next, and whether it is negated."""
        if match := self._take(r"\\([dswDSW])"):
            return _paired(_PERL_CLASSES[match[1].lower()]), match[1].isupper()
        if match := self._take(r"\\([pP])(?:\{(\^?)(\w*)\}|(\w))"):
            return _unicode_class(match[4] or match[3]), match[1].isupper() != bool(match[2])
        return None

    def _character(self) -> int:
        if match := self._take(r"\\x(?:\{([0-9a-fA-F]+)\}|([0-9a-fA-F]{2}))"):
            if (code_point := int(match[1] or match[2], 16)) <= sys.maxunicode:
                return code_point
        elif match := self._take(r"\\(0[0-7]{0,2}|[1-7][0-7]{1,2})"):
            return int(match[1], 8)
        elif match := self._take(r"\\([afnrtv])"):
            return ord(_ESCAPED[match[1]])
        elif match := self._take(r"\\((?![0-9A-Za-z])[\x00-\x7f])|([^\\])"):
            return ord(match[1] or match[2])
        is_over = self._position == len(self._pattern)
        raise self._refuse("missing ]" if is_over else "an escape that is not supported")


@functools.lru_cache(maxsize=256)
def compile_pattern(pattern: str) -> re.Pattern[str]:
    """The Python pattern that matches what an RE2 pattern does."""
    try:
        return re.compile(_Translator(pattern).translate())
    except (ValueError, re.error) as error:
        raise ValueError(f"Invalid pattern {pattern!r}: {error}") from None
