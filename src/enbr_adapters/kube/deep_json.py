"""Reading JSON that a tenant has had a hand in.

The API server takes an object 10,000 levels deep, and Python fails at about 1,000. enbr decides
nothing by a field that deep, so such a part is cut off, and the object is treated like any other.
"""

import json
import re
from itertools import accumulate
from typing import Any

MAX_DEPTH = 256
#: Stands for a part that was cut off. It is valid in `managedFields`, which the webhook sends back.
_CUT = json.dumps({"f:too-deep": {}})

_STRING = rb'"(?:[^"\\]++|\\.)*+"?'
_STRING_OR_BRACKET = re.compile(rb"%s|[\[\]{}]" % _STRING, re.DOTALL)
_NESTING = dict.fromkeys(b"[{", 1) | dict.fromkeys(b"]}", -1)
_ALL_BUT_QUOTES_AND_BRACKETS = bytes(set(range(256)) - set(b'"[]{}'))


def loads(data: bytes) -> Any:
    """As `json.loads`, without what lies deeper than `MAX_DEPTH`."""
    is_too_deep = containers(data) > MAX_DEPTH and _depth(data) > MAX_DEPTH
    return json.loads((_cut(data) if is_too_deep else data).decode())


def containers(data: bytes) -> int:
    """Return how many objects and lists it has at most."""
    return data.count(b"{") + data.count(b"[")


def is_whole(value: object) -> bool:
    """Whether nothing was cut off a value, so that it can be written back."""
    return _CUT not in json.dumps(value)


def _depth(data: bytes) -> int:
    """Every reply passes through here, and the methods of `bytes` are the quickest to shrink it."""
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    # Two quotes in a row enclose no bracket, whether they are one string or lie between two.
    bare = unescaped.translate(None, _ALL_BUT_QUOTES_AND_BRACKETS).replace(b'""', b"")
    steps = map(_NESTING.__getitem__, re.sub(_STRING, b"", bare))
    return max(accumulate(steps), default=0)


def _cut(data: bytes) -> bytes:
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(data):
        step = _NESTING.get(data[token.start()], 0)
        depth += step
        if (step, depth) == (1, MAX_DEPTH + 1):
            kept += [data[start : token.start()], _CUT.encode()]
            start = len(data)
        elif (step, depth) == (-1, MAX_DEPTH):
            start = token.end()
    return b"".join([*kept, data[start:]])
