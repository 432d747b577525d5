"""Tell from a container's own bytes whether the file is whole.

Stated durations and frame counts are wrong in too many whole files to be of use; byte counts are not.
"""

import os
from typing import BinaryIO

import numpy as np
from av.video.stream import VideoStream

_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_ASF_FILE_PROPERTIES = b"\xa1\xdc\xab\x8c\x47\xa9\xcf\x11"
_NULL_PID = 0x1FFF  # of a transport stream's padding
_OGG_PAGE_BYTES = 65307  # the largest that the format allows
_TS_WINDOW_PACKETS = 5000  # enough to meet the tables, which are repeated ten times a second


def is_cut_off(file: BinaryIO, stream: VideoStream) -> bool:
    """Whether the file is shorter than its own structure says."""
    size = file.seek(0, os.SEEK_END)
    head = _read(file, 0, 400)
    match stream.container.format.name.split(",")[0]:
        case "mov" if len(stream.index_entries):
            last = stream.index_entries[len(stream.index_entries) - 1]
            return last.pos + last.size > size
        case "matroska" if _MATROSKA_SEGMENT in head[:-1]:
            segment = head.index(_MATROSKA_SEGMENT) + 4  # its length follows, in 1 to 8 bytes
            width = 9 - head[segment].bit_length()
            unknown = (1 << 7 * width) - 1  # what a live recording writes
            length = int.from_bytes(head[segment : segment + width]) & unknown
            return length != unknown and segment + width + length > size
        case "avi":
            return size + 8 < int.from_bytes(head[4:8], "little") < 0xFFFFFFF0
        case "asf" if (properties := head.find(_ASF_FILE_PROPERTIES)) > 0:
            is_live = any(byte & 1 for byte in head[properties + 88 : properties + 89])
            return not is_live and size < int.from_bytes(head[properties + 40 : properties + 48], "little")
        case "mpegts" if packet_size := _ts_packet_size(head):
            return size % packet_size != 0
        case "mxf" if len(head) > 60:
            partition = 17 + (head[16] & 15 if head[16] & 128 else 0)
            return int.from_bytes(head[partition + 24 : partition + 32]) > size  # where the footer should be
        case "ogg":
            tail = _read(file, max(0, size - _OGG_PAGE_BYTES), _OGG_PAGE_BYTES)
            page = tail[tail.rfind(b"OggS\0") :]
            # The last page is complete, and has the end-of-stream flag.
            return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27:][: page[26]]) or not page[5] & 4
        case "gif":
            return _gif_ends_inside_block(file, head)
    return False


def is_unbroken(file: BinaryIO, position: int) -> bool:
    """Whether one recorder wrote a transport stream straight through `position`, losing nothing.

    Each of its streams numbers its packets, and a join or a loss breaks the count.
    """
    resume = file.tell()
    size = _ts_packet_size(_read(file, 0, 400)) or 188
    before = min(position // size, _TS_WINDOW_PACKETS)
    data = _read(file, position - before * size, (before + 1) * size)
    file.seek(resume)
    packets = np.frombuffer(data, np.uint8, len(data) // size * size).reshape(-1, size)[:, size - 188 :]
    counters: dict[int, int] = {}
    for sync, high, low, flags, adaptation_length, adaptation_flags in packets[:, :6].tolist():
        pid, counter = (high & 31) << 8 | low, flags & 15
        has_error, has_payload = high & 128, flags >> 4 & 1
        is_discontinuity = flags & 32 and adaptation_length and adaptation_flags & 128
        if sync != ord("G") or has_error:
            return False
        if pid in counters and (is_discontinuity or counter != (counters[pid] + has_payload) % 16):
            return False
        if pid != _NULL_PID:
            counters[pid] = counter
    return True


def _ts_packet_size(head: bytes) -> int | None:
    return 188 if head[0:377:188] == b"GGG" else 192 if head[4:389:192] == b"GGG" else None


def _gif_ends_inside_block(file: BinaryIO, head: bytes) -> bool:
    """Walk the blocks, since whole files may lack the closing byte or go on after it."""

    def palette_bytes(flags: bytes) -> int:
        return 6 << (flags[0] & 7) if flags and flags[0] & 128 else 0

    file.seek(13 + palette_bytes(head[10:11]))
    while (kind := file.read(1)) in (b",", b"!"):
        file.read(1 + (palette_bytes(file.read(9)[8:]) if kind == b"," else 0))
        while (length := file.read(1)) != b"\0":
            if not length:
                return True
            file.read(length[0])
    return False


def _read(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)
