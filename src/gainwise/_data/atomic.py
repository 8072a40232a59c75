"""Files appear whole or not at all."""

import errno
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import BinaryIO

from gainwise._base.errors import InputError
from gainwise._data.files import files_at, split_sheet


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once the block has finished."""
    with explaining(path):
        given = Path(path).expanduser()
        if given.exists() and not given.is_file():
            with given.open("wb") as device:  # such as a pipe, which cannot be replaced
                yield device
            return
        target = given.resolve()
        draft = target.with_name(f".{target.name[:40]}.{os.urandom(4).hex()}.part")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def explaining(place: object) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cure = "Make room, there and in TMPDIR." if error.errno == errno.ENOSPC else "Choose another path."
        raise InputError(f"{place}: cannot write there ({error.strerror or error}). {cure}") from None


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Before any work: refuse an output that is also an input, or that cannot be written."""
    sources = [split_sheet(os.fspath(path))[0] for path in inputs if path]
    written: set[Path] = set()
    with suppress(OSError):
        shown = os.fstat(1)
        for source in sources if stat.S_ISREG(shown.st_mode) else ():
            if any(os.path.samestat(shown, found.stat()) for found in files_at(source)):
                raise InputError(f"{source} is both an input and standard output. Send the output to another file.")
    for output in outputs:
        if output is None or output == "-":
            continue
        with explaining(output):
            target = Path(output).expanduser().resolve()
            if any(_reads(source, target) for source in sources):
                raise InputError(f"{output} is both an input and an output. Choose another output path.")
            if target in written:
                raise InputError(f"{output} is named for two outputs. Give each its own path.")
            if cause := _obstacle(Path(output).expanduser(), target):
                raise InputError(f"{output}: cannot write there ({cause}). Choose another path.")
        written.add(target)


def _reads(source: str, target: Path) -> bool:
    """Whether the source covers the target, now or once it has been written."""
    if source == "-":
        with suppress(OSError):
            return target.is_file() and os.path.samestat(os.fstat(0), target.stat())
        return False
    place = Path(source).expanduser().resolve()
    if place == target or (place.is_dir() and place in target.parents):
        return True
    if not place.exists() and fnmatch(str(target), str(place)):
        return True
    return target.is_file() and any(target.samefile(found) for found in files_at(source))


def _obstacle(given: Path, target: Path) -> str | None:
    if target.is_dir():
        return "it is a folder"
    if given.exists() and not os.access(given, os.W_OK):
        return "the file is read-only"
    if given.exists() and not given.is_file():
        return None
    if not target.parent.is_dir():
        return "its folder does not exist"
    return None if os.access(target.parent, os.W_OK) else "its folder is read-only"
