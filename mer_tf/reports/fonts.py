"""Fonts of the system, for the letters that Matplotlib's own font lacks."""

import contextlib

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def cover(figure: Figure) -> None:
    """Give each text further fonts to fall back on, if it needs any."""
    own = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    known = set(map(chr, own.get_charmap())) | {"\n"}
    if texts := [text for text in figure.findobj(Text) if set(text.get_text()) - known]:
        families = _families_with({letter for text in texts for letter in text.get_text()} - known)
        for text in texts:
            text.set_fontfamily([*text.get_fontfamily(), *families])


def _families_with(letters: set[str]) -> list[str]:
    """Few fonts that hold the most of them. Matplotlib's own list may be out of date."""
    held = {}
    for path in sorted(font_manager.findSystemFonts()):
        # A font that cannot be scaled, or opened at all, is of no use.
        with contextlib.suppress(OSError, RuntimeError, NotImplementedError):
            font = font_manager.get_font(path)
            found = {letter for letter in letters if font.get_char_index(ord(letter))}
            if found and "lastresort" not in font.family_name.lower().replace(" ", ""):
                name = font_manager.ttfFontProperty(font).name
                font_manager.fontManager.addfont(path)
                held[name] = found
    families = []
    while any(found & letters for found in held.values()):
        families.append(max(held, key=lambda name: (len(held[name] & letters), "Sans" in name)))
        letters = letters - held[families[-1]]
    return families
