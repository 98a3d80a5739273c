"""Outputs appear together when a command succeeds, and not at all when it fails or is interrupted."""

import shutil
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from cellfill.files.reading import FileError

STANDARD = Path("-")  # standard input or output


def is_stream(path: Path) -> bool:
    return path == STANDARD or path.is_char_device() or path.is_fifo()


class Outputs(ExitStack):
    def __init__(self, protected: Iterable[Path] = ()) -> None:
        super().__init__()
        self._protected = [path for path in protected if not is_stream(path) and path.exists()]
        self._drafts: dict[Path, Path] = {}

    def draft(self, path: Path) -> Path:
        """Where to write what will become `path`. The draft has the same name, in a folder of its own."""
        target = path if is_stream(path) else path.resolve()
        if target in self._drafts:
            raise FileError(f"Two outputs would both go to {path}.")
        if target.exists() and any(target.samefile(source) for source in self._protected):
            raise FileError(f"{path} is an input. Choose another name, or pass --overwrite to replace it.")
        if target.is_dir() or not target.parent.is_dir():
            raise FileError(f"Cannot write {path}: " + ("it is a folder." if target.is_dir() else "no such folder."))
        folder = self.enter_context(
            TemporaryDirectory(prefix=".cellfill-", dir=None if is_stream(path) else target.parent)
        )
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
