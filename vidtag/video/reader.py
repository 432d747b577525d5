"""Stream samples of a video in flat memory, decoding only what is needed.

Codec keyframes about two seconds apart are decoded first, several at a time. What lies between two of them
is halved at a further keyframe, or decoded, only while the `Judge` asks for it.
"""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from vidtag.errors import VideoError
from vidtag.video.container import is_cut_off, open_video
from vidtag.video.decoder import Decoder, Sample
from vidtag.video.stretches import PacketReader, Stretch
from vidtag.video.suspicion import Judge, Verdict

_HOP_SECONDS = 2.1
_HOP_BYTES = 32 << 20
_RECHECK_SECONDS = 0.28
# The start of a small video costs so little to decode that guessing is not worth it.
_SMALL_PIXELS, _SMALL_SECONDS = 500_000, 120


class Reader:
    """Iterate once for samples, timed from the first displayed frame; then read the attributes."""

    duration: float
    frame_rate: float
    size: tuple[int, int]
    damage: str | None
    """Why only part of the video could be read."""

    def __init__(
        self,
        path: Path,
        *,
        precise: bool = False,
        threads: int = 1,
        short_side: int = 320,
        heartbeat: Callable[[], None] = lambda: None,
    ) -> None:
        self._path, self._precise, self._threads = path, precise, threads
        self._short_side, self._heartbeat = short_side, heartbeat
        self._own = threading.local()

    def __iter__(self) -> Iterator[Sample]:
        with ExitStack() as self._stack, ThreadPoolExecutor(self._threads) as self._pool:
            container, stream = self._stack.enter_context(open_video(self._path))
            self._packets = PacketReader(container, stream)
            self._small = stream.width * stream.height <= _SMALL_PIXELS
            self._start = origin = math.nan
            self.frame_rate = self._packets.frame_rate
            threads = 1 if self._threads == 1 else min(2 * self._threads, 16)
            self._decoder = Decoder(stream, threads, self._short_side)
            if not (self._precise or self._small) and self._packets.stamped and self.frame_rate > 20:
                self._decoder.skip_unreferenced_frames()
            latest = -math.inf
            for sample in self._samples():
                self._heartbeat()
                if latest == -math.inf:
                    origin, self.size = sample.time, sample.size
                elif sample.time <= latest:
                    continue
                latest = sample.time
                yield sample.shifted(-origin)
            if latest == -math.inf:
                raise VideoError("no picture in it could be decoded")
            self.duration = max(self._packets.end, latest + 1e-3) - origin
            self.damage = None
            if is_cut_off(self._path, stream):
                self.damage = f"the file is cut off at {self.duration:.1f} s"
            elif self._packets.damaged_at is not None:
                self.damage = f"the file is damaged at {max(0, self._packets.damaged_at - origin):.1f} s"

    def _samples(self) -> Iterator[Sample]:
        ahead: deque[tuple[list[Stretch], Future[Sample | None]]] = deque()
        for hop in _hops(self._packets):
            self._heartbeat()
            if math.isnan(self._start):
                self._start = hop[0].times[0]
                self._judge = Judge(self._start)
            ahead.append((hop, self._keyframe(hop[0])))
            if len(ahead) > self._threads + 2:
                yield from self._next_hop(ahead)
        while ahead:
            yield from self._next_hop(ahead)

    def _next_hop(self, ahead: deque[tuple[list[Stretch], Future[Sample | None]]]) -> Iterator[Sample]:
        hop, first = ahead.popleft()
        following, last = (ahead[0][0][0], ahead[0][1].result()) if ahead else (None, None)
        return self._between(first.result(), hop, following, last)

    def _between(
        self, first: Sample | None, stretches: list[Stretch], following: Stretch | None, last: Sample | None
    ) -> Iterator[Sample]:
        """Samples of `stretches`. `first` is their first frame and `last` that of `following`, if known."""
        if first and following and last and self._passes(first, stretches, following, last):
            yield first
        elif first and len(stretches) > 1 and stretches[-1].times[0] - first.time > _RECHECK_SECONDS:
            half = len(stretches) // 2
            middle = self._keyframe(stretches[half]).result()
            yield from self._between(first, stretches[:half], stretches[half], middle)
            yield from self._between(middle, stretches[half:], following, last)
        else:
            yield from self._decode(first, stretches, following, last)

    def _decode(
        self, first: Sample | None, stretches: list[Stretch], following: Stretch | None, last: Sample | None
    ) -> Iterator[Sample]:
        """Decode in order, and stop as soon as the rest can be passed over."""
        checked = stretches[0].times[0]
        for stretch in stretches:
            drain = stretch is stretches[-1] and (last is not None or following is None)
            for sample in self._decoder.frames(stretch, self._packets, drain):
                if first:
                    if sample.time < first.time - 1e-4:
                        continue  # predicted from the stretch before
                    sample.after_gap, sample.starts_shot, first = first.after_gap, first.starts_shot, None
                yield sample
                if last and following and checked + _RECHECK_SECONDS <= sample.time < last.time:
                    self._judge.decoded_seconds += sample.time - checked
                    checked = sample.time
                    if self._passes(sample, stretches, following, last):
                        self._decoder.reset()
                        return

    def _passes(self, first: Sample, stretches: list[Stretch], following: Stretch, last: Sample) -> bool:
        """Whether all up to `last` can go unseen; if so, `last` is marked with what that means."""
        verdict = self._judge(first, last, stretches, following)
        if verdict is not Verdict.OPEN:
            last.after_gap, last.starts_shot = True, verdict is Verdict.CUT_AT_END
        return verdict is not Verdict.OPEN

    def _keyframe(self, stretch: Stretch) -> Future[Sample | None]:
        """Start decoding a stretch's first frame by itself, unless every frame is wanted there."""

        def decode() -> Sample | None:
            if self._precise or (self._small and stretch.times[0] - self._start < _SMALL_SECONDS):
                return None
            if not hasattr(self._own, "decoder"):
                _, stream = self._stack.enter_context(open_video(self._path))
                self._own.decoder = Decoder(stream, 1, self._short_side)
            return self._own.decoder.keyframe(stretch)

        return self._pool.submit(decode)


def _hops(stretches: Iterable[Stretch]) -> Iterator[list[Stretch]]:
    """Join short stretches into runs of up to about two seconds."""
    hop: list[Stretch] = []
    size = 0
    for stretch in stretches:
        if hop and (max(stretch.times) - hop[0].times[0] > _HOP_SECONDS or size > _HOP_BYTES):
            yield hop
            hop, size = [], 0
        hop.append(stretch)
        size += stretch.size
    if hop:
        yield hop
