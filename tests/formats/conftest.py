from functools import partial

import pytest

from minvol_formats import FileOptions, read, write_back
from minvol_formats.blockwise import Operation


@pytest.fixture
def parse(tmp_path):
    """Reads text or bytes as an upload: from a file whose name says nothing."""

    def parse(content, model=FileOptions, limits=None, **options):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(path, model, options, limits=limits)

    return parse


@pytest.fixture
def rewrite(parse, tmp_path):
    """Reads a file, and returns the path and the notes of its copy with `function(X)` for X."""

    def rewrite(content, function, format=None, history="", **options):
        target = tmp_path / "answer"
        operation = Operation(partial(map, function))
        written = write_back(parse(content, **options), operation, target, format, history=history)
        return target.replace(target.with_suffix(written.suffix)), " ".join(written.notes)

    return rewrite
