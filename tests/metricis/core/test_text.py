import pytest
from hypothesis import given
from hypothesis import strategies as st

from metricis.core.text import decode_text

CELLS = st.sampled_from(
    ["±3", "Café", "µg/L", "38 °C", "–", "≥18", "日本語", "Давление", "×", "Week 4", "X", "\u00a0"]
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@given(st.lists(CELLS, min_size=1, max_size=8))
def test_unicode_is_never_mistaken(encoding, cells):
    text = "Activity,Visit 1\n" + ",".join(cells)
    assert decode_text(text.encode(encoding)) == (text, True)


def test_windows_text_is_known_to_be_a_guess():
    assert decode_text("Window,±3 – 38 °C".encode("cp1252")) == ("Window,±3 – 38 °C", False)


def test_a_picture_is_not_text():
    assert decode_text(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1\0\0\0\1\x08") is None


@pytest.mark.parametrize("text", ["", "a,b", "±3", "a,b\n" * 100_000 + "±3"], ids=len)
def test_utf_8_of_any_length_is_decoded(text):
    assert decode_text(text.encode()) == (text, True)
