"""Compressed text files."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from cellfill.files.reading import FileError


@contextmanager
def _open_zip(path: Path, mode: str) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path, "r" if mode == "rb" else "w", zipfile.ZIP_DEFLATED) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if mode == "rb" and len(names) != 1:
            raise FileError(f"The archive holds {len(names)} files, not one table. Unpack the one you want.")
        with archive.open(names[0]) if names else archive.open(path.stem, "w", force_zip64=True) as member:
            yield member


CODECS: dict[str, tuple[bytes | tuple[bytes, ...], Callable[[Path, str], Any]]] = {
    ".gz": (b"\x1f\x8b", partial(gzip.open, compresslevel=6)),
    ".bz2": (tuple(b"BZh%d1AY" % level for level in range(1, 10)), bz2.open),
    ".xz": (b"\xfd7zXZ", lzma.open),
    ".zip": (b"PK\x03\x04", _open_zip),
}


def magic(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(8)


@contextmanager
def open_text(path: Path, mode: str, encoding: str) -> Iterator[IO[str]]:
    """Mode "rb" or "wb". A file's first bytes name its compression; a new file's extension does."""
    opener: Callable[[Path, str], Any] = Path.open
    for suffix, (signature, codec) in CODECS.items():
        if magic(path).startswith(signature) if mode == "rb" else path.suffix.lower() == suffix:
            opener = codec
    with opener(path, mode) as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
        yield text
