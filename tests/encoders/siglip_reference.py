"""Generated pictures and phrases, and a script that records what transformers makes of them.

`make bench` installs transformers apart, in .venv/peer. Then run
`PYTHONPATH=.venv/peer .venv/bin/python tests/encoders/siglip_reference.py`.
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

RECORDED = Path(__file__).with_suffix(".npz")
PHRASES = ["a wooden chair", "Gear, 12 teeth!", "une théière", "very " * 80 + "long"]


def pictures():
    """Two coloured scenes and two grey objects on white, shape (4, 224, 224, 3)."""
    scenes = []
    for ground, ink in [
        ("skyblue", "red"),
        ("black", "gold"),
        ("white", "grey"),
        ("white", "#444"),
    ]:
        image = Image.new("RGB", (224, 224), ground)
        draw, shift = ImageDraw.Draw(image), 12 * len(scenes)
        if len(scenes) % 2:
            draw.ellipse((60, 20, 160, 110), fill=ink)
            draw.rectangle((104, 100, 116, 200), fill=ink)
        else:
            draw.polygon([(40, 110), (112, 30 + shift), (184, 110)], fill=ink)
            draw.rectangle((60, 110, 164, 190), fill=ink)
            draw.rectangle((90 + shift, 140, 110 + shift, 190), fill=ground)
        scenes.append(np.asarray(image))
    return np.stack(scenes)


def record():
    import torch
    from transformers import AutoModel, AutoProcessor

    name, revision = "google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
    inputs = AutoProcessor.from_pretrained(name, revision=revision)(
        text=PHRASES,
        images=list(pictures()),
        padding="max_length",
        truncation=True,
        return_tensors="pt",
    )
    with torch.no_grad():
        output = AutoModel.from_pretrained(name, revision=revision)(**inputs)
    np.savez(RECORDED, image=output.image_embeds.numpy(), text=output.text_embeds.numpy())


if __name__ == "__main__":
    record()
