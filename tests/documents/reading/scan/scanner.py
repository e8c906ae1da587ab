"""Turns pages of a PDF into what an office scanner would make of their printout."""

import numpy as np
import pypdfium2 as pdfium
from PIL import Image, ImageFilter


def simulate_scan(source, target, pages=None, *, dpi=200, skew=0.7, turns=0, noise=6, bilevel=False):
    """`pages` count from 1. The sheets lean by `skew` degrees, one way and then the other."""
    random = np.random.default_rng(0)
    sheets = []
    with pdfium.PdfDocument(source) as document:
        for number in pages or range(1, len(document) + 1):
            image = document[number - 1].render(scale=1.5 * dpi / 72, grayscale=True).to_pil().convert("L")
            image = image.rotate(skew * (-1) ** number, Image.Resampling.BILINEAR, fillcolor=255)
            image = image.filter(ImageFilter.GaussianBlur(0.6))
            image = image.resize((round(image.width / 1.5), round(image.height / 1.5)), Image.Resampling.BOX)
            grey = 20 + 0.88 * np.rot90(image, turns)
            grey = np.clip(grey + random.normal(0, noise, grey.shape), 0, 255).astype(np.uint8)
            sheets.append(Image.fromarray(grey > 160 if bilevel else grey))
    options = {} if bilevel else {"quality": 60}
    sheets[0].save(target, "PDF", resolution=dpi, save_all=True, append_images=sheets[1:], **options)
    return target
