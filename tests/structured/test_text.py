"""Regular expressions and scripts, against TensorFlow's."""

import sys
import unicodedata

import numpy as np
import pytest

import tensorbrook as tf

TEXTS = [
    "",
    "Hello, Wörld! 12 ٣\n",
    "a\nAb\r\n\tc_d\x0b e{2} [x]-y^ \\",
    "ÉéΣσ Ж 日本語 <br /> a.b*c",
    "aaa bbb@ccc.com $5",
    b"bad \xff\xc3 bytes",
]
PATTERNS = r"""
    \w+ \W \d \D+ \s+ \S \b \bb ^ $ (?m)^ (?m)$ \A. .\z . (?s). a* a*? a+? (?U)a+ (?U)a+? a{2} a{1,}
    a{,2} e{2 e\{2} x|a| (a|ab)(c|bcd)? (?i)é (?i)[^a-z] (?i:h)ello a(?i)b|C ((?i)a)b (?i)a(?-i)b
    [[:punct:]] [[:^alpha:]] [^[:alnum:][:space:]] [[:upper:][:digit:]] []x] [^]x] [a\]] [a-] [-a]
    [\d\s] [^\W_] [\w-.] [[x] [\^\\] [a&&b] \pL+ \p{Lu} \PL \p{^N} [\p{P}\p{S}] \p{Greek} \p{Han}+
    \p{Latin} \x41 \x{65e5} \101 \n \t \. \Qa.b*\E \Qa.b (?P<word>b+) (?<word>b+) () (?:) ^* \$\d
    [!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']
"""
INVALID = r"""
    ( ) [ [] [b-a] a** a*+ a{2}{3} * a|* (?=a) (?!a) (?<=a)b (a)\1 (?P=a) \Z \y \ a{1001} a{2,1}
    [[:nothing:]] \p{Nothing} (?x)a (?#c) \x{110000}
"""


@pytest.mark.parametrize("pattern", PATTERNS.split())
def test_patterns_match_as_in_re2(real_tf, pattern):
    ours, theirs = (
        (
            module.strings.regex_replace(TEXTS, pattern, r"<\0>").numpy().tolist(),
            module.strings.regex_full_match(TEXTS, f"(?s).*{pattern}").numpy().tolist(),
        )
        for module in (tf, real_tf)
    )
    assert ours == theirs


@pytest.mark.parametrize("pattern", INVALID.split())
def test_patterns_that_re2_refuses_are_refused(real_tf, pattern):
    for module in (tf, real_tf):
        with pytest.raises(module.errors.InvalidArgumentError, match="Invalid pattern"):
            module.strings.regex_full_match("a", pattern)


def test_scripts_agree_with_icu_for_nearly_all_letters(real_tf):
    letters = [c for c in range(sys.maxunicode + 1) if unicodedata.category(chr(c))[0] == "L"]
    ours, theirs = (module.strings.unicode_script(letters).numpy() for module in (tf, real_tf))
    assert np.mean(ours == theirs) > 0.999


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16-BE"])
def test_long_text_with_damage_decodes_as_python_does(encoding):
    whole = ("a\u00e9\u20ac\U0001f600" * 700).encode(encoding)
    text = whole + (b"\xff" if encoding == "UTF-8" else b"\xdc\x00") * 700 + whole
    expected = [ord(character) for character in text.decode(encoding, "replace")]
    assert tf.strings.unicode_decode(text, encoding).numpy().tolist() == expected
