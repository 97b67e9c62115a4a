"""The array type of the package, and how small arrays appear in JSON."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

Array = NDArray[Any]


def to_json(array: Array) -> Any:
    """Nested lists, or `{"real": ..., "imag": ...}` for a complex array."""
    if np.iscomplexobj(array):
        return {"real": array.real.tolist(), "imag": array.imag.tolist()}
    return array.tolist()


def from_json(value: Any) -> Array:
    """The inverse of `to_json`. An array passes through."""
    try:
        if isinstance(value, dict):
            real, imag = (np.asarray(value[part], dtype=float) for part in ("real", "imag"))
            if real.shape == imag.shape and len(value) == 2:
                return np.asarray(real + 1j * imag)
        else:
            array = np.asarray(value)
            if array.dtype.kind in "iufc":
                return array.astype(complex if array.dtype.kind == "c" else float, copy=False)
    except (KeyError, TypeError, ValueError, OverflowError):
        pass
    raise ValueError('should be numbers in rows of one length, or {"real": ..., "imag": ...}')


def _schema(dimensions: int) -> dict[str, Any]:
    real: dict[str, Any] = {"type": "number"}
    for _ in range(dimensions):
        real = {"type": "array", "items": real}
    parts = {"real": real, "imag": real}
    return {"anyOf": [real, {"type": "object", "properties": parts, "required": list(parts)}]}


_JsonArray = Annotated[Array, PlainValidator(from_json), PlainSerializer(to_json, when_used="json")]
Vector = Annotated[_JsonArray, WithJsonSchema(_schema(1))]
Matrix = Annotated[_JsonArray, WithJsonSchema(_schema(2))]
