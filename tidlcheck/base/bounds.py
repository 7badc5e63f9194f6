"""How large an input may be. These bound tidlcheck's own work; TIDL's limits are in rules/."""

MIB = 1 << 20

MAX_NODES = 200_000
MAX_TENSORS = 1_000_000
MAX_RANK = 64
# If, Loop and Scan bodies inside one another.
MAX_BODY_DEPTH = 16
# An ONNX file without its large weights.
MAX_STRUCTURE_BYTES = 256 * MIB
# Any one constant whose values a rule asks for.
MAX_CONSTANT_BYTES = 256 * MIB
# The positions along an axis that a rewrite goes through one by one.
MAX_POSITIONS = 1 << 16
# What ONNX Runtime may allocate while it folds constants.
MAX_FOLDING_BYTES = 1024 * MIB
# Settings, baselines, rule files, prototxt and YAML files, compile artifacts.
MAX_TEXT_BYTES = 32 * MIB
# In one picture. With more, its connections are left out or only its outline is drawn.
MAX_LAID_OUT_BOXES = 1200
MAX_LOGGED_RUNS = 1000  # compiles in one log
MAX_INPUT_FILES = 2_000_000  # below the folder of --inputs
