"""Writing a file that may hold patient values."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def drafting(file: Path) -> Iterator[Path]:
    """A draft that only its owner may read, and that becomes `file` once it is whole."""
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        draft = Path(scratch, "draft")
        draft.touch(mode=0o600)
        yield draft
        draft.replace(file)
