import pytest

from minvol_formats import FileOptions, read


@pytest.fixture
def parse(tmp_path):
    """Reads text or bytes as an upload: from a file whose name says nothing."""

    def parse(content, model=FileOptions, limits=None, **options):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(path, model, options, limits=limits)

    return parse
