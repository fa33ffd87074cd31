"""Converting any bit depth and colour space to 8-bit sRGB."""

import io

import numpy as np
from PIL import Image


def to_eight_bit(image: Image.Image) -> Image.Image:
    """Return the image in a mode that can be resampled: L, LA, RGB, RGBA or CMYK."""
    if image.mode == "F" or image.mode.startswith("I"):
        return _from_high_depth_grey(image)
    if image.mode == "LAB":
        return image.convert("RGB")
    mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA") else "RGB"
    mode += "A" if image.has_transparency_data else ""
    return image if image.mode == mode else image.convert(mode)


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Return an L, RGB or CMYK image as RGB. An invalid ICC profile is ignored."""
    if profile and not _is_srgb(profile):
        from PIL import ImageCms

        try:
            stated, srgb = io.BytesIO(profile), ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, stated, srgb, outputMode="RGB") or image
        except ImageCms.PyCMSError:
            pass
    return image if image.mode == "RGB" else image.convert("RGB")


def _is_srgb(profile: bytes) -> bool:
    return b"sRGB IEC61966" in profile[:1024] and profile[16:20] == b"RGB "


def _from_high_depth_grey(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit photo white."""
    values = np.asarray(image)
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=0, neginf=0)
    scaled = np.multiply(values, 255 / _white_level(values), dtype=np.float32)
    grey = Image.fromarray(np.rint(scaled.clip(0, 255, scaled), scaled).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


def _white_level(values: np.ndarray) -> float:
    """Guess the value of white, since sensors store 8 to 12 bits in 16-bit files."""
    peak = float(values.max())
    if values.dtype.kind == "f" and peak < 2:
        return 1.0
    return 2.0 ** max(8, int(peak).bit_length()) - 1 if peak < 2**12 else max(peak, 65535.0)
