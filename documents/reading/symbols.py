"""Characters that symbol fonts store under private codes, or under the codes of letters."""

PRIVATE_BASE = 0xF000

SYMBOL = {
    **dict(zip(b"abcdefghijklmnopqrstuvwxyz", "αβχδεφγηιϕκλµνοπθρστυϖωξψζ", strict=True)),
    **{code: chr(code) for code in b" !#%&()+,./0123456789:;<=>?[]_"},
    0x2A: "*",
    0x2D: "-",
    0x44: "Δ",
    0x7E: "~",
    0xA2: "′",
    0xA3: "≤",
    0xA7: "•",
    0xA8: "♦",
    0xAB: "↔",
    0xAC: "←",
    0xAD: "↑",
    0xAE: "→",
    0xAF: "↓",
    0xB0: "°",
    0xB1: "±",
    0xB3: "≥",
    0xB4: "×",
    0xB7: "•",
    0xB9: "≠",
    0xBB: "≈",
    0xBE: "—",
    0xD2: "®",
    0xD4: "™",
    0xD6: "√",
    0xD7: "·",
    0xDB: "↔",
    0xDC: "←",
    0xDE: "→",
    0xE2: "®",
    0xE4: "™",
}
WINGDINGS = {
    0x20: " ",
    0x28: "☎",
    0x29: "☎",
    0x6C: "●",
    0x6D: "○",
    0x6E: "■",
    0x6F: "□",
    0x70: "□",
    0x71: "□",
    0x72: "□",
    0x75: "◆",
    0x78: "☒",
    0x9F: "•",
    0xA1: "○",
    0xA7: "▪",
    0xA8: "□",
    0xDF: "←",
    0xE0: "→",
    0xE7: "←",
    0xE8: "→",
    0xFB: "✗",
    0xFC: "✓",
    0xFD: "☒",
    0xFE: "☑",
}
WINGDINGS_2 = {
    0x20: " ",
    **dict.fromkeys((0x2A, 0x30, 0x35, 0xA3, 0xA4), "□"),
    0x4F: "✗",
    0x50: "✓",
    0x52: "☑",
    **dict.fromkeys((0x51, 0x53, 0x54), "☒"),
    **dict.fromkeys((0x96, 0x97, 0x98), "●"),
    0x99: "○",
    **dict.fromkeys((0xA1, 0xA2), "■"),
}
WEBDINGS = {0x20: " ", 0x61: "✓", 0x63: "□", 0x67: "■", 0x6E: "●", 0x72: "✗"}

# PDFium reports a hyphen at the end of a line as U+0002 or U+FFFE.
PLAIN = {0x02: "-", 0xFFFE: "-", 0xAD: "-", 0x2010: "-", 0x2011: "-", 0xA0: " ", 0x0D: "", 0x00: ""}
PLAIN |= {0xFB00: "ff", 0xFB01: "fi", 0xFB02: "fl", 0xFB03: "ffi", 0xFB04: "ffl"}
# A font with no table of characters yields its glyphs' numbers. Number 3 is nearly always the space.
UNKNOWN = "\ufffd"
PLAIN = {code: UNKNOWN for code in range(0x20) if chr(code) not in "\t\n"} | {0x03: " "} | PLAIN

ANY_FONT = PLAIN | {PRIVATE_BASE + code: text for code, text in (WINGDINGS | SYMBOL).items()}
# Glyph numbers in Windows' Symbol font, which read as "d 28 days" and "r3" without its table.
IN_SYMBOL = ANY_FONT | {14: "+", 16: "-", 100: "≤", 114: "±", 116: "≥", 117: "×"}
# By lower-case font name without spaces. A name comes before any that it starts with.
DINGBAT_FONTS = {
    name: PLAIN | signs | {PRIVATE_BASE + code: text for code, text in signs.items()}
    for name, signs in (("wingdings2", WINGDINGS_2), ("wingdings", WINGDINGS), ("webdings", WEBDINGS))
}
# What these signs become when they are underlined.
UNDERLINED = {"+": "±", "<": "≤", ">": "≥"}
