"""JSON: a bare matrix, or a request `{"X": matrix, option: value, ...}`."""

import json

from minvol import InputError
from minvol.arrays import from_json
from minvol_formats.grid import Grid
from minvol_formats.table import Table, Task, matrix_shape


def read_json(task: Task) -> Table:
    try:
        document = json.loads(task.path.read_bytes())
        is_request = isinstance(document, dict) and task.name in document
        values = from_json(document.pop(task.name) if is_request else document)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{task.name} {error}", task.name) from None
    matrix_shape(values.shape, task)
    return Table(Grid.of(values), arguments=document if is_request else {})
