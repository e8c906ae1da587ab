"""Reads one line of text from its picture, with the PP-OCR model that the rapidocr package carries.

Only the recognition model is used: the page is already cut into lines, which spares the slower detection
model, and running it through onnxruntime directly spares importing OpenCV.
"""

import re
import unicodedata
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image

from documents.reading.scan.pixels import GreyArray

MODEL = "models/PP-OCRv6_rec_small.onnx"
HEIGHT = 48
MARGIN = 0.14
# Inference time is proportional to width. Long lines are as accurate when scaled by this factor, thanks to
# context.
LONG_LINE_WIDTH_SCALE = 0.62
LONG_LINE = 5
MAX_WIDTH = 4000
SYMBOLS = "±≤≥×✓√•●–—→←↔µμαβγ†‡§¶°®™−’‘“”"
# Each group is decoded as its first character, so that confusion within a group does not lower the
# confidence.
CONFUSABLE_GROUPS = ["-–—−", "'’‘"]
NUMERIC = "0123456789-+±"

_CRITICAL = re.compile(r"[\d+±≤≥<>-]+|\b[A-Za-z](?=\d|\b)|(?<=\d)[^\s\d]")


def find_model_path() -> Path | None:
    """None without the `ocr` extra."""
    package = find_spec("rapidocr")
    if not (package and package.origin and find_spec("onnxruntime")):
        return None
    path = Path(package.origin).parent / MODEL
    return path if path.is_file() else None


class TextRecogniser:
    """Safe to call from several threads, each of which uses one core."""

    def __init__(self) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False
        self.session = onnxruntime.InferenceSession(str(find_model_path()), options, ["CPUExecutionProvider"])
        # The model's first class means "no character" and its last is a space.
        known = ["", *self.session.get_modelmeta().custom_metadata_map["character"].splitlines(), " "]
        self.classes = [index for index, character in enumerate(known) if _is_expected(character)]
        self.characters = [known[index] for index in self.classes]
        self.alike = [
            [self.characters.index(character) for character in group] for group in CONFUSABLE_GROUPS
        ]
        self.numeric = np.array([self.characters.index(character) for character in NUMERIC])

    def read(self, grey: GreyArray, width_scale: float = LONG_LINE_WIDTH_SCALE) -> tuple[str, float]:
        """The text and a confidence, in which one unsure digit or sign counts for more than a letter."""
        margin = max(2, round(MARGIN * len(grey)))
        padded = np.pad(grey, ((margin, margin), (2 * margin, 2 * margin)), constant_values=255)
        aspect = padded.shape[1] / padded.shape[0]
        if aspect > LONG_LINE:
            aspect = max(LONG_LINE, aspect * width_scale)
        width = min(max(round(HEIGHT * aspect), HEIGHT // 3), MAX_WIDTH)
        line = np.asarray(
            Image.fromarray(padded).resize((width, HEIGHT), Image.Resampling.BICUBIC), np.float32
        )
        batch = np.repeat((line / 127.5 - 1)[None, None], 3, axis=1)
        return self._decode_ctc(self.session.run(None, {"x": batch})[0][0][:, self.classes])

    def _decode_ctc(self, probabilities: np.ndarray) -> tuple[str, float]:
        """Greedy CTC decoding of `probabilities` (steps by characters). Returns the text and
        its confidence.
        """
        for first, *alike in self.alike:
            probabilities[:, first] += probabilities[:, alike].sum(axis=1)
        best = probabilities.argmax(axis=1)
        text, confidences, previous = "", [], 0
        for index, probability in zip(best.tolist(), probabilities.max(axis=1).tolist(), strict=True):
            if index and index != previous:
                text += self.characters[index]
                confidences.append(probability)
            elif index:
                confidences[-1] = max(confidences[-1], probability)
            previous = index
        if not text.strip():
            return "", 0
        # A digit or sign that was nearly read, where none was, is as much of a risk as a misread one.
        missed = probabilities[:, self.numeric]
        for shift in (-1, 0, 1):
            missed[np.roll(best, shift)[:, None] == self.numeric] = 0
        critical = [min(confidences[slice(*match.span())]) for match in _CRITICAL.finditer(text)]
        return text.strip(), min(sum(confidences) / len(confidences), 1 - float(missed.max()), *critical)


def _is_expected(character: str) -> bool:
    return (
        character.isascii()
        or character in SYMBOLS
        or (
            len(character) == 1
            and "\u00c0" <= character < "\u0100"
            and unicodedata.category(character)[0] == "L"
        )
    )


@cache
def load_recogniser() -> TextRecogniser:
    return TextRecogniser()
