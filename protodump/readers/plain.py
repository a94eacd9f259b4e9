"""Numbers as plain data, in which each must equal itself and fit into JSON."""

import math
from typing import Any

from protodump.base import limits
from protodump.base.errors import Malformed


def plain_number(number: Any) -> Any:
    if isinstance(number, float) and not math.isfinite(number):
        return repr(number)
    return hex(number) if isinstance(number, int) and number.bit_length() > 64 else number


def plain_json(value: Any, depth: int = 0) -> Any:
    if depth > limits.MAX_NESTING:
        raise Malformed(f"it nests more than {limits.MAX_NESTING} deep")
    if isinstance(value, dict):
        return {key: plain_json(item, depth + 1) for key, item in value.items()}
    return [plain_json(item, depth + 1) for item in value] if isinstance(value, list) else plain_number(value)
