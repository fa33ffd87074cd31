"""Turns off the usage reports of the libraries that send them by default."""

import os
import sys

_OPT_OUTS = {
    # Read once, when ONNX Runtime starts. It then makes no uploader and no device identifier.
    "ORT_DISABLE_TELEMETRY": "1",
    # Read when huggingface_hub is imported. It also covers hf_xet, which does the downloads.
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def disable_telemetry() -> None:
    """Opt out for this process and its children. Call it before those libraries are imported."""
    os.environ.update(_OPT_OUTS)
    # If the calling program imported a library first, its variable has been read already.
    if onnxruntime := sys.modules.get("onnxruntime"):
        onnxruntime.disable_telemetry_events()
    if constants := sys.modules.get("huggingface_hub.constants"):
        vars(constants)["HF_HUB_DISABLE_TELEMETRY"] = True
