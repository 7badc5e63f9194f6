- id: tidlcheck
  name: tidlcheck
  description: Predicts how TI's TIDL compiler partitions ONNX and TFLite models
  entry: tidlcheck check
  language: python
  # By name, not by type: `types: [binary]` would pass over Git LFS pointers.
  files: (?i)\.(onnx|tflite)$
  # One process for all files, since starting up is most of a check.
  require_serial: true
  # pre-commit hides the output of a hook that passes, and a warning must be seen.
  verbose: true
