"""The script that a character belongs to.

Python's character database lacks this property, but nearly every character's name starts with
the name of its script.
"""

from __future__ import annotations

import functools
import sys
import unicodedata

COMMON, INHERITED, UNKNOWN, INVALID = 0, 1, 103, -1

# Each script's number in ICU, and its name.
_SCRIPTS = """
    0 Common 1 Inherited 2 Arabic 3 Armenian 4 Bengali 5 Bopomofo 6 Cherokee 7 Coptic 8 Cyrillic
    9 Deseret 10 Devanagari 11 Ethiopic 12 Georgian 13 Gothic 14 Greek 15 Gujarati 16 Gurmukhi
    17 Han 18 Hangul 19 Hebrew 20 Hiragana 21 Kannada 22 Katakana 23 Khmer 24 Lao 25 Latin
    26 Malayalam 27 Mongolian 28 Myanmar 29 Ogham 30 Old_Italic 31 Oriya 32 Runic 33 Sinhala
    34 Syriac 35 Tamil 36 Telugu 37 Thaana 38 Thai 39 Tibetan 40 Canadian_Aboriginal 41 Yi
    42 Tagalog 43 Hanunoo 44 Buhid 45 Tagbanwa 46 Braille 47 Cypriot 48 Limbu 49 Linear_B
    50 Osmanya 51 Shavian 52 Tai_Le 53 Ugaritic 55 Buginese 56 Glagolitic 57 Kharoshthi
    58 Syloti_Nagri 59 New_Tai_Lue 60 Tifinagh 61 Old_Persian 62 Balinese 63 Batak 65 Brahmi
    66 Cham 71 Egyptian_Hieroglyphs 75 Pahawh_Hmong 76 Old_Hungarian 78 Javanese 79 Kayah_Li
    82 Lepcha 83 Linear_A 84 Mandaic 86 Meroitic_Hieroglyphs 87 Nko 88 Old_Turkic 89 Old_Permic
    90 Phags_Pa 91 Phoenician 92 Miao 99 Vai 101 Cuneiform 104 Carian 106 Tai_Tham 107 Lycian
    108 Lydian 109 Ol_Chiki 110 Rejang 111 Saurashtra 112 SignWriting 113 Sundanese
    115 Meetei_Mayek 116 Imperial_Aramaic 117 Avestan 118 Chakma 120 Kaithi 121 Manichaean
    122 Inscriptional_Pahlavi 123 Psalter_Pahlavi 125 Inscriptional_Parthian 126 Samaritan
    127 Tai_Viet 130 Bamum 131 Lisu 133 Old_South_Arabian 134 Bassa_Vah 135 Duployan 136 Elbasan
    137 Grantha 140 Mende_Kikakui 141 Meroitic_Cursive 142 Old_North_Arabian 143 Nabataean
    144 Palmyrene 145 Khudawadi 146 Warang_Citi 149 Mro 150 Nushu 151 Sharada 152 Sora_Sompeng
    153 Takri 154 Tangut 156 Anatolian_Hieroglyphs 157 Khojki 158 Tirhuta 159 Caucasian_Albanian
    160 Mahajani 161 Ahom 162 Hatran 163 Modi 164 Multani 165 Pau_Cin_Hau 166 Siddham 167 Adlam
    168 Bhaiksuki 169 Marchen 170 Newa 171 Osage 175 Masaram_Gondi 176 Soyombo
    177 Zanabazar_Square 178 Dogra 179 Gunjala_Gondi 180 Makasar 181 Medefaidrin
    182 Hanifi_Rohingya 183 Sogdian 184 Old_Sogdian 185 Elymaic 186 Nyiakeng_Puachue_Hmong
    187 Nandinagari 188 Wancho 189 Chorasmian 190 Dives_Akuru 191 Khitan_Small_Script 192 Yezidi
    193 Cypro_Minoan 194 Old_Uyghur 195 Tangsa 196 Toto 197 Vithkuqi 198 Kawi 199 Nag_Mundari
    201 Garay 202 Gurung_Khema 203 Kirat_Rai 204 Ol_Onal 205 Sunuwar 206 Todhri 207 Tulu_Tigalari
"""
# How the names of characters start, where that is not with the script's name.
_OTHER_PREFIXES = {
    "Anatolian_Hieroglyphs": ["ANATOLIAN"],
    "Arabic": ["EXTENDED ARABIC", "RUMI"],
    "Canadian_Aboriginal": ["CANADIAN"],
    "Cyrillic": ["COMBINING CYRILLIC"],
    "Devanagari": ["COMBINING DEVANAGARI"],
    "Egyptian_Hieroglyphs": ["EGYPTIAN"],
    "Glagolitic": ["COMBINING GLAGOLITIC"],
    "Han": ["CJK UNIFIED", "CJK COMPATIBILITY", "CJK RADICAL", "KANGXI", "HANGZHOU"],
    "Hangul": ["HALFWIDTH HANGUL", "CIRCLED HANGUL", "PARENTHESIZED HANGUL"],
    "Hiragana": ["HENTAIGANA"],
    "Katakana": ["HALFWIDTH KATAKANA LETTER", "CIRCLED KATAKANA"],
    "Latin": ["FULLWIDTH LATIN", "ROMAN NUMERAL", "SMALL ROMAN", "KELVIN", "ANGSTROM"],
    "Meroitic_Hieroglyphs": ["MEROITIC HIEROGLYPHIC"],
    "Common": ["KATAKANA HIRAGANA"],
}
# Characters that are named after one script but shared by several, or the other way about.
_EXCEPTIONS = {
    "Common": "\u037e\u0387\u060c\u061b\u061f\u0640\u0964\u0965\u0e3f\u30fb",
    "Inherited": "\u064b\u064c\u064d\u064e\u064f\u0650\u0651\u0652\u0670\u200c\u200d",
    "Latin": "\u00aa\u00ba",
    "Han": "\u3005\u3007",
}
_LONGEST_PREFIX = 3


@functools.cache
def script_numbers() -> dict[str, int]:
    words = _SCRIPTS.split()
    return dict(zip(words[1::2], map(int, words[::2]), strict=True))


@functools.cache
def _numbers_by_prefix() -> dict[str, int]:
    return {
        prefix: number
        for name, number in script_numbers().items()
        for prefix in [name.upper().replace("_", " "), *_OTHER_PREFIXES.get(name, ())]
    }


def script_of(code_point: int) -> int:
    """ICU's number for the script of a character."""
    if not 0 <= code_point <= sys.maxunicode:
        return INVALID
    character = chr(code_point)
    category = unicodedata.category(character)
    if category in ("Cn", "Co", "Cs"):
        return UNKNOWN
    for name, characters in _EXCEPTIONS.items():
        if character in characters:
            return script_numbers()[name]
    # Tangut's ideographs are the only letters to which Python gives no name.
    words = unicodedata.name(character, "TANGUT" if category == "Lo" else "")
    leading = words.replace("-", " ").split()[:_LONGEST_PREFIX]
    while leading:
        if (number := _numbers_by_prefix().get(" ".join(leading))) is not None:
            return number
        leading.pop()
    if category == "Lm" and (plain := unicodedata.normalize("NFKC", character)) != character:
        return script_of(ord(plain[0]))
    return INHERITED if category in ("Mn", "Me") else COMMON
