"""Get hold of an encoder's published files: from a folder of the user's, or from Hugging Face."""

import hashlib
import logging
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

import xxhash

from vidtag.errors import VidtagError
from vidtag.features.encoders.published import Published
from vidtag.stamps import stamp
from vidtag.store import Store

log = logging.getLogger(__name__)

# One model's folder, a folder of such folders, and the same two in a copy of Hugging Face's cache.
LAYOUTS = ("", "*/", "snapshots/*/", "*/snapshots/*/")
BUSY = {408, 429, 500, 502, 503, 504}  # HTTP statuses
RETRY_SECONDS: tuple[float, ...] = (1, 2, 4, 8, 16, 32)
LONGEST_WAIT_SECONDS = 86_400
"""A mirror's users may set a timeout of years, which overflows in the hub's HTTP client."""


def digest(files: Sequence[Path]) -> str:
    """Return a hash of the files' contents."""
    state = xxhash.xxh3_64()
    for path in files:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: state)  # type: ignore[arg-type, return-value]
    return state.hexdigest()


def remembered_digest(files: Sequence[Path]) -> str:
    """Return `digest`, reading the files only if they have changed since it last did."""
    store, before = Store(), stamp(files)
    key = before.key[0], "weights", ""
    if known := store.get([key])[0]:
        return known.decode()
    is_settled, found = before.is_settled(), digest(files)
    if is_settled:
        store.put({key: found.encode()})
    return found


def in_folder(encoder: Published, folder: Path) -> list[Path]:
    """Return the encoder's files in or below `folder`, or none. It is recognised by their content."""
    if not folder.is_dir():
        raise unusable(encoder, f"There is no weights folder '{folder}'.")
    for layout in LAYOUTS:
        found = [path for path in sorted(folder.glob(layout + encoder.files[0])) if _holds(path, encoder)]
        if len(found) > 1:
            raise VidtagError(
                f"'{folder}' holds several {encoder.title} models, such as '{found[0].parent}' and "
                f"'{found[1].parent}'. Give --weights one of them."
            )
        if found:
            return [found[0].with_name(name) for name in encoder.files]
    return []


def download(encoder: Published) -> list[Path]:
    """Return the pinned files from Hugging Face's cache, fetching those that it lacks."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import try_to_load_from_cache

    paths = [
        try_to_load_from_cache(encoder.repository, name, revision=encoder.revision) for name in encoder.files
    ]
    if not all(isinstance(path, str) for path in paths):
        log.info(
            "Downloading %s (%s MB) from huggingface.co/%s. --features classic needs no download.",
            encoder.title,
            f"{encoder.megabytes:,}",
            encoder.repository,
        )
        paths = _fetch(encoder)
    files = [Path(str(path)) for path in paths]
    if digest(files) != encoder.digest:
        raise unusable(encoder, f"The download is damaged; delete '{files[0].parents[2]}' to fetch it again.")
    return files


def _fetch(encoder: Published) -> list:
    """A busy server is asked again. A missing one is not, so that offline the error comes at once."""
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url

    timeout = constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT_SECONDS)
    url, waits = (
        hf_hub_url(encoder.repository, encoder.files[0], revision=encoder.revision),
        iter(RETRY_SECONDS),
    )
    while True:
        try:
            get_hf_file_metadata(url, timeout=timeout)  # unlike the download, it waits for no network
            return [
                hf_hub_download(encoder.repository, name, revision=encoder.revision) for name in encoder.files
            ]
        except Exception as error:  # the hub, its HTTP client and its transfer library share no base class
            response = getattr(error, "response", getattr(error.__cause__, "response", None))
            status = getattr(response, "status_code", 0)
            if status not in BUSY or (wait := next(waits, None)) is None:
                cause = _cause(error, status, url)
                raise unusable(encoder, f"{encoder.title} could not be downloaded: {cause}.") from error
            log.info("The server is busy (HTTP %d). Trying again in %g s.", status, wait)
            time.sleep(wait)


def _cause(error: Exception, status: int, url: str) -> str:
    from urllib.parse import urlsplit
    from urllib.request import getproxies, proxy_bypass

    from huggingface_hub.errors import OfflineModeIsEnabled

    address = urlsplit(url)
    host = address.hostname or url
    if isinstance(error, OfflineModeIsEnabled):
        return "HF_HUB_OFFLINE is set, which forbids it"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    proxy = next((kind for kind in (address.scheme, "all") if kind in getproxies()), None)
    # The proxy's address is not shown, since it may hold a password.
    way = f" through the proxy that {proxy.upper()}_PROXY names" if proxy and not proxy_bypass(host) else ""
    if status:
        return f"the answer from {host}{way} was HTTP {status}"
    return f"{host} could not be reached{way} ({type(error).__name__}{'' if way else f': {error}'})"


def unusable(encoder: Published, cause: str) -> VidtagError:
    """Return the error for weights that cannot be had, with the ways round it."""
    return VidtagError(
        f"{cause} Put {' and '.join(encoder.files)} from "
        f"https://huggingface.co/{encoder.repository}/tree/{encoder.revision} in a folder and name it with "
        "--weights, or use --features classic, which needs no weights."
    )


def _holds(path: Path, encoder: Published) -> bool:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as tensors:
            if tensors.get_slice(encoder.marker).get_shape()[-1] != encoder.channels:
                return False
    except SafetensorError, OSError:
        return False
    return (
        encoder.words is None or _tokenizer_type(path.with_name(encoder.files[1])) == encoder.words.tokenizer
    )


def _tokenizer_type(path: Path) -> str | None:
    """Parsing the file would take a third of a second."""
    try:
        found = re.search(rb'"type":\s*"(BPE|Unigram)"', path.read_bytes())
    except OSError:
        return None
    return found[1].decode() if found else None
