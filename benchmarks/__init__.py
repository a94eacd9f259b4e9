import os

# ONNX Runtime would otherwise report each session to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
