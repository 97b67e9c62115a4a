"""The OpenAPI document's request bodies. Routes stream theirs, so FastAPI cannot infer them."""

from typing import Any

from pydantic import BaseModel, TypeAdapter

from minvol.arrays import Matrix, Vector
from minvol_api.http.problems import WITH_BODY, Problem, documented
from minvol_api.service.views import JobWithResult
from minvol_formats import MEDIA_TYPES
from minvol_formats.stacks import StackOptions

Schema = dict[str, Any]

# Of the bodies below, for the document's `components`: generated clients name classes after them.
SCHEMAS: dict[str, Schema] = {"Problem": Problem.model_json_schema()}
_REFERENCE = "#/components/schemas/{model}"

# For a route's `responses`.
BINARY = {"schema": {"type": "string", "format": "binary"}}
_CSV = {MEDIA_TYPES["csv"]: {"schema": {"type": "string"}}}
_AS_JSON = {"anyOf": [TypeAdapter(shape).json_schema() for shape in (Matrix, Vector)]}
RESULT_CONTENT = {MEDIA_TYPES["npz"]: BINARY, MEDIA_TYPES["mat"]: BINARY, **_CSV}
ARRAY_CONTENT = {
    "application/octet-stream": BINARY,  # first, so that a generated client keeps the bytes
    **{MEDIA_TYPES[form]: BINARY for form in ("npy", "edf", "wav")},
    **_CSV,
    MEDIA_TYPES["json"]: {"schema": _AS_JSON},
}

_LOCATION = {"Location": {"description": "The job's address.", "schema": {"type": "string"}}}
# For a route that queues a job: `@router.post(path, **SUBMITS, openapi_extra=...)`.
SUBMITS: dict[str, Any] = {
    "status_code": 202,
    "response_model": None,
    "responses": {
        200: {"model": JobWithResult, "description": "The job ended within the wait"},
        202: {"model": JobWithResult, "description": "The job is accepted", "headers": _LOCATION},
        **documented(*WITH_BODY, 403, 404, 409),
    },
}


def json_body(title: str, model: type[BaseModel], examples: dict[str, Any]) -> Schema:
    """For a route's `openapi_extra`: a JSON object, with examples by name."""
    return {"requestBody": {"content": {"application/json": _json(title, model, examples)}}}


def matrix_body(
    title: str, name: str, options: type[BaseModel], examples: dict[str, Any], *more: Schema
) -> Schema:
    """For a route's `openapi_extra`: a matrix in each of the three ways, and `more` parameters.

    A form takes options as fields too, but /docs would fill each in with a made-up value.
    """
    file = {"type": "string", "format": "binary", "description": "A matrix or a recording."}
    content = {
        "application/json": _json(title, options, examples),
        "multipart/form-data": {"schema": {"type": "object", "properties": {"file": file}}},
        "application/octet-stream": {"schema": file},
    }
    fields = SCHEMAS[title]["properties"]
    as_text = {key: _as_text(field) for key, field in fields.items()}
    parameters = [
        {"name": key, "in": "query", "description": field["description"], "schema": field}
        for key, field in as_text.items()
    ]
    matrix = TypeAdapter(Matrix).json_schema() | {"description": "Samples are columns."}
    if issubclass(options, StackOptions):
        matrix = {"type": "array", "items": matrix["anyOf"][0], "description": "The matrices."}
    SCHEMAS[title]["properties"] = {name: matrix, **fields}
    return {"requestBody": {"content": content}, "parameters": [*parameters, *more]}


def _json(title: str, model: type[BaseModel], examples: dict[str, Any]) -> Schema:
    schema: Schema = model.model_json_schema(ref_template=_REFERENCE) | {"title": title}
    SCHEMAS.update(schema.pop("$defs", {}) | {title: schema})
    shown = {name: {"summary": name, "value": value} for name, value in examples.items()}
    return {"schema": {"$ref": _REFERENCE.format(model=title)}, "examples": shown}


def _as_text(field: Schema) -> Schema:
    """An option in a query or a form, where there is no null, list or matrix.

    It has no default either, or the docs page would send that beside the value in a JSON body.
    """
    plain = [one for one in field.get("anyOf", [field]) if one.get("type") != "null"]
    is_scalar = len(plain) == 1 and plain[0].get("type") not in ("array", "object", None)
    schema = {**plain[0]} if is_scalar else {"type": "string"}
    schema.pop("default", None)
    default = f" Default: {field['default']}." if field.get("default") is not None else ""
    return schema | {"description": field.get("description", "") + default}
