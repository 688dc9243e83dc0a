"""Turns any text into text that the fonts at hand can draw."""

import unicodedata
from functools import cache

from matplotlib.font_manager import FontProperties, fontManager, get_font
from matplotlib.textpath import text_to_path

_FAMILY = "DejaVu Sans"  # ships with Matplotlib
_FALLBACKS = (  # for Chinese, Japanese and Korean, where installed
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Hiragino Sans",
    "Arial Unicode MS",
    "WenQuanYi Zen Hei",
)
_FIRST_EMOJI = 0x1F000  # DejaVu has a few from here on, as outlines too thin to recognise
_REGIONAL_A = 0x1F1E6  # a flag is two of the 26 letters that start here
_MAX_READ = 200  # characters; more than any label shows


def font(size: float, bold: bool = False) -> FontProperties:
    return FontProperties(family=list(_fonts()), style="normal", weight="bold" if bold else "normal", size=size)


def drawable(text: str) -> str:
    """`text` on one line, with each character that no font has replaced by its Unicode name, or else its number."""
    pieces = []
    for character in unicodedata.normalize("NFC", text[:_MAX_READ]):
        code, name = ord(character), unicodedata.name(character, "")
        if character.isspace():
            pieces.append(" ")
        elif unicodedata.category(character) == "Cf" or name.startswith("VARIATION SELECTOR"):
            continue
        elif _REGIONAL_A <= code < _REGIONAL_A + 26:
            pieces.append(chr(ord("A") + code - _REGIONAL_A))
        elif name and code < _FIRST_EMOJI and any(code in glyphs for glyphs in _fonts().values()):
            pieces.append(character)
        elif name and unicodedata.category(character).startswith("S"):
            pieces.append(f" {name.lower().replace('kiwifruit', 'kiwi')} ")
        else:
            pieces.append(f" U+{code:04X} ")
    return " ".join("".join(pieces).split()) or " ".join(f"U+{ord(blank):04X}" for blank in text[:_MAX_READ])


def format_title(world_name: str | None, subject: str) -> str:
    return f"{drawable(world_name or 'BoxesWorld')}: {subject}"


def text_width(text: str, size: float, bold: bool = False) -> float:
    """In points."""
    return float(text_to_path.get_text_width_height_descent(text, font(size, bold), ismath=False)[0])


def ellipsise(text: str, width: float, size: float, bold: bool = False) -> str:
    """`text`, with its middle cut out if it is wider than `width` points: names often differ only at the end."""
    visible, kept = text, len(text)
    while kept > 2 and (actual := text_width(visible, size, bold)) > width:
        kept = max(2, min(kept - 1, int(kept * width / actual)))
        tail = kept // 3
        visible = f"{text[: kept - tail]}…{text[len(text) - tail :]}"
    return visible


def format_reward(value: float) -> str:
    """A reward, with its sign and at most two decimals, unless it is tiny or huge."""
    digits = f"{value:+.2f}".rstrip("0").rstrip(".") if 0.1 <= abs(value) < 1e5 else f"{value:+.2g}"
    return digits.replace("-", "\N{MINUS SIGN}") if value else "0"


def format_percent(probability: float) -> str:
    if 0 < probability < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= probability < 1 - 1e-9 else f"{probability:.0%}"


@cache
def _fonts() -> dict[str, frozenset[int]]:
    """The characters of each family, in order of preference."""
    installed = {entry.name for entry in fontManager.ttflist}
    families = [_FAMILY, *(family for family in _FALLBACKS if family in installed)]
    return {family: _characters(family, "normal") & _characters(family, "bold") for family in families}


def _characters(family: str, weight: str) -> frozenset[int]:
    face = get_font(fontManager.findfont(FontProperties(family=[family], style="normal", weight=weight)))
    return frozenset(face.get_charmap())
