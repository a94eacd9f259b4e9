"""Limits that keep a damaged or hostile file from taking the machine. docs/formats.md lists them."""

MIB = 1 << 20
GIB = 1 << 30

# The depth at which protobuf's own binary parser stops. Each level of subgraph takes three.
MAX_NESTING = 100
MAX_TEXT_BYTES = 512 * MIB
# What is left of a binary file once its large payloads are set aside.
MAX_SKELETON_BYTES = 1 * GIB
# Filled and sparse tensors declare their size for free, yet a digest has to visit every value.
MAX_IMPLIED_BYTES = 16 * GIB
MAX_RANK = 64
MAX_POINTER_BYTES = 16 * MIB  # of DVC
MAX_SCANNED_BYTES = 2 * GIB  # of the weights that `info` looks through for NaN
MAX_INDEX_BYTES = 256 * MIB

# For native code, which runs in a child process.
NATIVE_SECONDS = 20
NATIVE_BYTES = 2 * GIB

# For one run of a model, unless --run-timeout says otherwise.
RUN_SECONDS, RUN_SECONDS_A_GIB = 60, 30
MAX_INPUT_BYTES = 1 * GIB  # of the inputs that are made for it
MAX_FED_TEXT_BYTES = 16 * MIB
MAX_STORED_LOGITS_BYTES = 1 * GIB  # of one language model, before the other takes its turn

# A weight file's header, index, configuration or pickle.
MAX_HEADER_BYTES = 100 * MIB
# Any other file of a model's folder. A larger one is compared as bytes.
MAX_JSON_BYTES, MAX_YAML_BYTES = 4 * MIB, MIB // 4
MAX_PICKLE_STEPS = 2_000_000
MAX_PICKLE_ITEMS = 1_000_000  # once all that is shared is spelled out
MAX_TENSORS = 500_000
