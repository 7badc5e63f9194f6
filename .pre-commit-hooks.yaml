- id: tidlcheck
  name: tidlcheck
  description: Predicts how TI's TIDL compiler partitions ONNX and TFLite models
  entry: tidlcheck check --changed
  language: python
  # By name, not by type: `types: [binary]` would pass over Git LFS pointers.
  # Settings, rule files and baselines may have any name; --changed passes over the files that no model uses.
  files: (?i)\.(onnx|tflite|prototxt|toml|json)$
  # One process for all files, since starting up is most of a check.
  require_serial: true
  # pre-commit hides the output of a hook that passes, and its one line names the warnings.
  verbose: true
