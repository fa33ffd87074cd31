"""A script that records what transformers' SAM 2.1 and DINOv2 make of a generated picture.

Run `PYTHONPATH=.venv/peer:tests .venv/bin/python tests/encoders/identify_reference.py`.
"""

from pathlib import Path

import numpy as np

from encoders.siglip_reference import pictures

RECORDED = Path(__file__).with_suffix(".npz")
POINT, BOX = (0.35, 0.6), (0.15, 0.1, 0.85, 0.9)


def small_and_large():
    small = pictures()[0]
    return small, np.pad(
        small.repeat(2, axis=0).repeat(2, axis=1), ((32, 32), (32, 32), (0, 0)), "edge"
    )


def record():
    import torch
    from transformers import AutoModel, Sam2Config, Sam2Model

    small, large = (
        torch.tensor((rgb / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])
        .permute(2, 0, 1)[None]
        .float()
        for rgb in small_and_large()
    )
    config = Sam2Config.from_pretrained("facebook/sam2.1-hiera-tiny")
    config.vision_config.backbone_feature_sizes = [[128, 128], [64, 64], [32, 32]]
    config.prompt_encoder_config.image_size = 512
    sam = Sam2Model.from_pretrained("facebook/sam2.1-hiera-tiny", config=config)
    with torch.no_grad():
        maps = sam.get_image_embeddings(large)
        by_point = sam(image_embeddings=maps, input_points=torch.tensor([[[POINT]]]) * 512 - 0.5)
        by_box = sam(image_embeddings=maps, input_boxes=torch.tensor([[BOX]]) * 512 - 0.5)
        tokens = AutoModel.from_pretrained("facebook/dinov2-small")(small).last_hidden_state
    masks = np.stack([one.pred_masks[0, 0].numpy() > 0 for one in (by_point, by_box)])
    np.savez_compressed(RECORDED, masks=masks, tokens=tokens[0, ::16].numpy().astype(np.float16))


if __name__ == "__main__":
    record()
