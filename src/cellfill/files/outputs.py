"""Outputs appear together when a command succeeds, and not at all when it fails or is interrupted."""

import shutil
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from cellfill.files.export import check_readable, check_writable, split_name
from cellfill.files.reading import FileError

STANDARD = Path("-")  # standard input or output


def is_stream(path: Path) -> bool:
    return path == STANDARD or path.is_char_device() or path.is_fifo()


def filled_names(source: Path, output: Path | None, draws: int | None) -> list[Path]:
    """data.filled.csv unless `output` is given; with draws, that name with _1, _2, ... before its extension."""
    check_readable(source)  # or the output's name would take the blame
    stem, extension = split_name(source)
    output = output or (STANDARD if is_stream(source) else source.parent / f"{stem}.filled{extension}")
    check_writable(output)
    if not draws:
        return [output]
    if is_stream(output):
        raise FileError("Draws go to one file each. Name them with --output.")
    stem, extension = split_name(output)
    return [output.with_name(f"{stem}_{draw:0{len(str(draws))}}{extension}") for draw in range(1, draws + 1)]


class Outputs(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._drafts: dict[Path, Path] = {}

    def draft(self, path: Path, protected: Iterable[Path] = ()) -> Path:
        """Where to write what will become `path`. The draft has the same name, in a folder of its own."""
        target = path if is_stream(path) else path.resolve()
        if target in self._drafts:
            raise FileError(f"Two outputs would both go to {path}.")
        if target.is_file() and any(source.is_file() and target.samefile(source) for source in protected):
            raise FileError(f"{path} is an input. Choose another name, or pass --overwrite to fill a file in place.")
        if target.is_dir() or not target.parent.is_dir():
            raise FileError(f"Cannot write {path}: " + ("it is a folder." if target.is_dir() else "no such folder."))
        parent = None if is_stream(path) else target.parent
        try:
            folder = self.enter_context(TemporaryDirectory(prefix=".cellfill-", dir=parent))
        except OSError as error:
            raise FileError(f"Cannot write {path}: {error.strerror}. Name a file in another folder.") from None
        self._drafts[target] = Path(folder, path.name)
        return self._drafts[target]

    def publish(self) -> None:
        for target, draft in sorted(self._drafts.items(), key=lambda item: is_stream(item[0])):
            if is_stream(target):
                with draft.open("rb") as source, ExitStack() as stack:
                    sink = sys.stdout.buffer if target == STANDARD else stack.enter_context(target.open("wb"))
                    shutil.copyfileobj(source, sink)
                    sink.flush()
            else:
                if target.exists():
                    shutil.copymode(target, draft)
                draft.replace(target)
