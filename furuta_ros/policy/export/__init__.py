"""Writing a policy as an ONNX file, which other programs can run."""
