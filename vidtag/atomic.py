"""Write a file so that readers see the old content or the new, never a part."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to, which replaces `path` if the block ends without an error.

    A link is followed and an existing file's permissions are kept. An `OSError` names `path`.
    """
    target = path.resolve()
    draft = target.with_name(f".vidtag-{secrets.token_hex(8)}.tmp")
    try:
        yield draft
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
