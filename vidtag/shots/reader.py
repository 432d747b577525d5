"""Stream samples of a video in flat memory, decoding only what is needed.

The video is cut into hops of about two seconds, from one codec keyframe to another. Those keyframes are
decoded first. Hops do not depend on each other, so several threads explore them.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path

from vidtag.errors import VideoError
from vidtag.media.container import is_cut_off, open_video
from vidtag.media.decoder import Decoder, Sample
from vidtag.media.stretches import PacketReader, Stretch
from vidtag.shots.explorer import Explorer, Finding
from vidtag.shots.suspicion import History, Hop, Verdict

_HOP_SECONDS = 2.1
_HOP_BYTES = 16 << 20
_PARALLEL_PACKETS = 170  # a longer hop is streamed, with the codec's own threads
# The start of a small video costs so little to decode that guessing is not worth it.
_SMALL_PIXELS, _SMALL_SECONDS = 500_000, 120


class Reader:
    """Iterate once for samples, timed from the first displayed frame; then read the attributes."""

    duration: float
    frame_rate: float
    size: tuple[int, int]
    damage: str | None = None
    """Why only part of the video could be read."""

    def __init__(
        self,
        path: Path,
        *,
        precise: bool = False,
        threads: int = 1,
        short_side: int = 288,
        heartbeat: Callable[[], None] = lambda: None,
    ) -> None:
        self._path, self._precise, self._threads = path, precise, min(threads, 8)
        self._short_side, self._heartbeat = short_side, heartbeat

    def __iter__(self) -> Iterator[Sample]:
        with open_video(self._path) as (container, stream), ThreadPoolExecutor(self._threads) as self._pool:
            self._packets = PacketReader(container, stream)
            self.frame_rate = self._packets.frame_rate
            self._small = stream.codec_context.width * stream.codec_context.height <= _SMALL_PIXELS
            self._explorer = Explorer(self._path, self._packets, self._short_side)
            threads = 1 if self._threads == 1 else 2 * self._threads
            origin, latest, passed = 0.0, -math.inf, None
            streaming = Decoder(stream, threads, self._short_side)
            if not (self._precise or self._small):
                self._explorer.thin_out(streaming)
            for found in self._findings(streaming):
                self._heartbeat()
                if isinstance(found, Verdict):
                    passed = found
                elif found.time > latest:
                    if latest == -math.inf:
                        origin, self.size = found.time, found.size
                    gap, cut = passed is not None, passed is Verdict.CUT_AT_END
                    yield replace(found, time=found.time - origin, after_gap=gap, starts_shot=cut)
                    latest, passed = found.time, None
            if latest == -math.inf:
                raise VideoError("no picture in it could be decoded")
            self.duration = max(self._packets.end, latest + 1e-3) - origin
            if is_cut_off(self._path, stream):
                self.damage = f"the file is cut off at {self.duration:.1f} s"
            elif self._packets.damaged_at is not None:
                self.damage = f"the file is damaged at {max(0, self._packets.damaged_at - origin):.1f} s"

    def _findings(self, streaming: Decoder) -> Iterator[Finding]:
        history = History()
        pending: deque[Future[list[Finding]]] = deque()
        for hop in self._hops():
            judge = history.judge_for(hop)
            packets = sum(len(stretch.packets) for stretch in hop.stretches)
            parallel = hop.first and hop.last and packets <= _PARALLEL_PACKETS * (2 if self._small else 1)
            if parallel:
                pending.append(self._pool.submit(list, self._explorer.explore(hop, judge)))
            most = (4 if packets < 100 else 2) * self._threads  # each holds its pictures
            while pending and (not parallel or pending[0].done() or len(pending) > most):
                yield from pending.popleft().result()
            if not parallel:
                yield from self._explorer.explore(hop, judge, streaming)

    def _hops(self) -> Iterator[Hop]:
        """Hops with the frames at their ends, which are decoded a few hops ahead."""

        def started() -> Iterator[tuple[list[Stretch], Sample | None]]:
            ahead: deque[tuple[list[Stretch], Future[Sample | None]]] = deque()
            start = None
            for stretches in _runs(self._packets):
                self._heartbeat()
                start = stretches[0].times[0] if start is None else start
                if self._precise or (self._small and stretches[0].times[0] - start < _SMALL_SECONDS):
                    yield stretches, None
                    continue
                ahead.append((stretches, self._pool.submit(self._explorer.keyframe, stretches[0])))
                if len(ahead) > 2 * self._threads:
                    yield ahead[0][0], ahead.popleft()[1].result()
            yield from ((stretches, first.result()) for stretches, first in ahead)

        for (stretches, first), (following, last) in pairwise(chain(started(), [([], None)])):
            yield Hop(first, stretches, following[0] if following else None, last)


def _runs(stretches: Iterable[Stretch]) -> Iterator[list[Stretch]]:
    """Join short stretches into runs of up to about two seconds."""
    run: list[Stretch] = []
    size = 0
    for stretch in stretches:
        if run and (max(stretch.times) - run[0].times[0] > _HOP_SECONDS or size > _HOP_BYTES):
            yield run
            run, size = [], 0
        run.append(stretch)
        size += stretch.size
    if run:
        yield run
