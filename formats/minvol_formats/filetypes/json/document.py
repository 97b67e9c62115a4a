"""JSON: a bare matrix, or a request `{"X": matrix, option: value, ...}`."""

import json
import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from minvol import InputError
from minvol_formats.filetypes.json import large
from minvol_formats.filetypes.json.matrices import PARTS, is_column, is_matrix, to_table
from minvol_formats.limits import Limits
from minvol_formats.messages import listing, quote
from minvol_formats.table import Table, Task

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_LIST_OPTIONS = ("exclude", "components", "init", "channel_names")
# What Python spends on a parsed number, list and dictionary.
_BYTES_EACH = {b",": 32, b"[": 72, b"{": 200}


def read_json(task: Task) -> Table:
    document = _parse_large(task) or parse_json(task.path.read_bytes(), task.limits)
    if not isinstance(document, dict):
        return to_table(document, task)
    wanted = _unboxed(document.get("variable")) or task.arguments.get("variable")
    key = wanted if isinstance(wanted, str) else task.name
    options = task.model.model_fields
    if not wanted and document.keys() == {"schema", "data"}:  # pandas' orient="table"
        schema = document["schema"]
        keys = schema.get("primaryKey") if isinstance(schema, dict) else None
        return to_table(document["data"], task, keys if isinstance(keys, list) else (), document)
    # A data frame may have a column called X, beside Y and Z.
    is_request = key in document and not is_column(document[key])
    if not (wanted or is_request or document.keys() & options.keys()) and is_matrix(document):
        return to_table(document, task)
    if key not in document and not wanted and document.keys() >= PARTS:
        document[key] = {part: document.pop(part) for part in PARTS}
    if key not in document:
        raise _no_matrix(document, key)
    arguments = {
        option: value if option in _LIST_OPTIONS else _unboxed(value)
        for option, value in document.items()
        if option != key
        and not (option in options and _is_unset(option, value))
        # Beside a chosen variable, other matrices are not misspelt options.
        and not (wanted and option != "init" and is_matrix(value))
    }
    table = to_table(document[key], task)
    return replace(table, arguments=arguments, variable=key if wanted else None)


def _no_matrix(document: dict[str, Any], key: str) -> InputError:
    matrices = [quote(name) for name, value in document.items() if is_matrix(value)]
    if matrices:
        return InputError(
            f"The JSON has no {quote(key)}, but it has the matrices {listing(matrices)}. "
            f"Call one {quote(key)}, or choose it with variable=NAME.",
            "variable",
        )
    return InputError(
        f"The JSON has no {quote(key)}: its keys are {listing(map(quote, document)) or 'none'}. "
        f"Give the matrix as a list of rows under {quote(key)}.",
        "X",
    )


def _is_unset(option: str, value: Any) -> bool:
    """R writes NULL as {}, and MATLAB has [] for it."""
    return value in (None, {}) or (value == [] and option not in _LIST_OPTIONS)


def _unboxed(value: Any) -> Any:
    """R writes a single value as a list of one."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _parse_large(task: Task) -> Any:
    """None unless the file is large, and all that was lifted from it is the wanted matrix."""
    is_large = task.path.stat().st_size > large.BLOCK_BYTES and "variable" not in task.arguments
    outline, matrices = (large.lift_matrices(task) if is_large else None) or (b"", [])
    try:
        root = {task.name: parse_json(outline, task.limits)} if matrices else {}
    except InputError:
        return None
    holders = [root, root.get(task.name)]
    holders += [holders[1].get(task.name)] if isinstance(holders[1], dict) else []
    marks, restored = [{large.MARK: j} for j in range(len(matrices))], 0
    for holder in (each for each in holders if isinstance(each, dict) and "variable" not in each):
        for key in holder.keys() & {task.name, *PARTS}:
            if holder[key] in marks:
                holder[key], restored = matrices[marks.index(holder[key])], restored + 1
    return root.get(task.name) if restored == len(matrices) else None


def parse_json(raw: bytes, limits: Limits) -> Any:
    _check_size(raw, limits)
    try:
        return json.loads(raw, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and error.doc[error.pos] in "[{":
            raise InputError(
                f"A second JSON value starts on line {error.lineno}, as in JSON Lines. Put the "
                "rows in one list, with commas between them: in pandas, leave out lines=True."
            ) from None
        found = error.doc[max(0, error.pos - 12) : error.pos + 12]
        raise InputError(
            f"The JSON is not valid at line {error.lineno}, column {error.colno}, near "
            f"{quote(found)}: {error.msg.removesuffix(' at')}. Check that it is whole, with double "
            "quotes and commas between items, and with no comment, code fence or last comma."
        ) from None
    except UnicodeDecodeError:
        raise InputError("The JSON is not UTF-8. Save it as UTF-8.") from None
    except InputError:
        raise
    except (ValueError, RecursionError):
        raise InputError("The JSON has a number or a nesting too long to read.") from None


def _check_size(raw: bytes, limits: Limits) -> None:
    outline = _STRING.sub(b"", raw)
    counts = {mark: outline.count(mark) for mark in _BYTES_EACH}
    steps = np.frombuffer(outline.translate(_STEPS, _NOT_BRACKETS), np.int8)
    depth = 0
    for start in range(0, len(steps), 1 << 20):
        depths = depth + np.cumsum(steps[start : start + (1 << 20)])
        limits.check("nesting", int(depths.max()), "A matrix is a list of rows of numbers.")
        depth = int(depths[-1])
    unpacked = sum(counts[mark] * size for mark, size in _BYTES_EACH.items())
    limits.check("unpacked_bytes", unpacked, "Send it as .npy or .mat.")
    if counts[b","] > 2 * limits.entries + 1000:  # past the limit even if complex
        limits.check("entries", counts[b","])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"The JSON has the key {quote(key)} twice in one object. Give it once.")
    return mapping
