"""Reading a batch's upload, in a form for a helper process."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from minvol_api.service.admission import Admission, file_limits, request_model, split_request
from minvol_formats.stacks import Stack, read_stack
from minvol_jobs.job import Json
from minvol_jobs.kinds.base import Size, StackKind
from minvol_jobs.metadata import Metadata
from minvol_jobs.storage.folder import disk_errors


def admit_stack(
    admission: Admission, path: Path, fields: Mapping[str, str]
) -> tuple[Path, Any, Metadata, Json]:
    """A `.npy` in which each matrix is one run of bytes, the spec, the rest, and what was read."""
    kind, limits = admission.kind, file_limits(admission.settings)
    assert isinstance(kind, StackKind)
    parse = request_model(kind.name).parse
    array, request, source = read_stack(path, parse, admission.arguments(fields), limits)
    spec, metadata = split_request(kind, request)
    admission.check(kind.cost(spec, Size.of(array.shape, array.dtype)), "file")
    dtype = array.dtype.newbyteorder("=")
    if dtype.char in "gG":  # the solver has no long doubles
        dtype = np.dtype(complex if dtype.kind == "c" else float)
    with disk_errors(), (clean := path.with_name("clean.npy")).open("wb") as file:
        file.writelines(Stack(array.shape, dtype, Stack.of(array).blocks).npy_chunks())
    return clean, spec, metadata, source
