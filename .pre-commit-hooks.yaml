- id: protodump
  name: protodump
  description: Show how the models in a commit changed, and stop the commit if the policy fails.
  entry: protodump git diff --pre-commit
  language: python
  files: '(?i)\.(onnx|onnx_data|data|bin|weights?|pb|pbtxt|meta|index|safetensors|gguf|pt|pth|ckpt|tflite|mlmodel|dvc)$|(config|\.index)\.json$|\.data-\d+-of-\d+$|tfevents|dvc\.lock$|\.mlpackage/'
  # A commit that only deletes a model has no file to start the hook.
  always_run: true
  require_serial: true
  verbose: true
