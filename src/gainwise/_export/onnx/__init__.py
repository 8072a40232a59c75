"""A rule as one ONNX model."""
