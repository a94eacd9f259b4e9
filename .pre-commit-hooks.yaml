- id: protodump
  name: protodump
  description: Show how the models in a commit changed, and stop the commit if the policy fails.
  # pre-commit sets unstaged changes aside, so the work tree is what is being committed.
  entry: protodump git diff --only-models HEAD
  language: python
  files: '\.(onnx|onnx_data|data|bin|weights?|pb|pbtxt|meta|index|safetensors|gguf|pt|pth|ckpt)$|(config|\.index)\.json$|\.data-\d+-of-\d+$|tfevents'
  require_serial: true
  verbose: true
