"""SigLIP on ONNX Runtime: pictures and words as vectors in one space."""
