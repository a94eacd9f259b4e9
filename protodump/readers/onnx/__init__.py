"""ONNX: models, lone graphs and lone values, in binary, protobuf text, JSON and its own syntax."""
