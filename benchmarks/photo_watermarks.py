"""Watermarks as photographers and agencies add them."""

from typing import Literal

from PIL import Image, ImageDraw, ImageFont

Placing = Literal["across", "corner", "stretched", "tiled"]


def watermarked(photo: Image.Image, placing: Placing) -> Image.Image:
    """Return the photo with a line of text and a logo on it, at one size or scaled to fit."""
    mark, (width, height) = _mark(), photo.size
    layer = Image.new("RGBA", photo.size)
    if placing == "corner":
        mark = mark.resize((400, 120), Image.Resampling.LANCZOS)
        layer.paste(mark, (width - mark.width - 12, height - mark.height - 12))
    elif placing == "tiled":
        mark = mark.resize((300, 90), Image.Resampling.LANCZOS)
        for left in range(0, width, 340):
            for top in range(0, height, 200):
                layer.paste(mark, (left, top))
    else:
        size = round(0.8 * width), round(0.24 * width if placing == "across" else 0.3 * height)
        mark = mark.resize(size, Image.Resampling.LANCZOS)
        layer.paste(mark, ((width - mark.width) // 2, (height - mark.height) // 2))
    return Image.alpha_composite(photo.convert("RGBA"), layer).convert("RGB")


def _mark() -> Image.Image:
    mark = Image.new("RGBA", (1000, 300))
    draw, white, black = ImageDraw.Draw(mark), (255, 255, 255, 215), (0, 0, 0, 215)
    draw.regular_polygon((130, 150, 120), 5, 10, black, white, 10)
    draw.ellipse((80, 110, 170, 180), white)
    for top, size, words in ((20, 120, "PhotoBank"), (180, 64, "#48213 by J. Q. Weber")):
        draw.text(
            (280, top),
            words,
            white,
            ImageFont.load_default(size),
            stroke_width=3,
            stroke_fill=black,
        )
    return mark
