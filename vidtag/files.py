"""Write a file so that readers see the old content or the new, never a part."""

import filecmp
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

log = logging.getLogger(__name__)


@contextmanager
def replacing(path: Path, *, backup: bool = False) -> Iterator[Path]:
    """Yield a hidden path to write to, which replaces `path` if the block ends without an error.

    A link is followed and an existing file's permissions are kept. An `OSError` names `path`.
    With `backup`, what the file held is kept as `NAME.bak`, unless it is the same.
    """
    target = path.resolve()
    draft = target.with_name(f".vidtag-{os.urandom(8).hex()}.tmp")
    try:
        yield draft
        if backup and target.is_file() and target.stat().st_size and not filecmp.cmp(target, draft, False):
            with replacing(path.with_name(f"{path.name}.bak")) as copy:
                shutil.copy(target, copy)
            log.info("Kept the previous %s as %s.bak.", path.name, path)
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            draft.unlink()
