"""Stream samples of a video in flat memory, decoding only what is needed.

The video is cut into hops of about two seconds, from one codec keyframe to another. Those keyframes are
decoded first. A hop is then passed over, halved at a further keyframe, or decoded, as its `Judge` says.
Hops do not depend on each other, so several threads work on them.
"""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path

from vidtag.errors import VideoError
from vidtag.video.container import is_cut_off, open_video
from vidtag.video.decoder import Decoder, Sample
from vidtag.video.stretches import PacketReader, Stretch
from vidtag.video.suspicion import TOLERANCE_SECONDS, History, Hop, Judge, Verdict

_HOP_SECONDS = 2.1
_HOP_BYTES = 16 << 20
_PARALLEL_PACKETS = 170  # a longer hop is streamed, with the codec's own threads
_HALVED_SECONDS = 0.28  # a shorter hop is simply decoded
# The start of a small video costs so little to decode that guessing is not worth it.
_SMALL_PIXELS, _SMALL_SECONDS = 500_000, 120

Finding = Sample | Verdict
"""A frame, or the verdict on frames that were passed over."""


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
        self._own, self._opening = threading.local(), threading.Lock()

    def __iter__(self) -> Iterator[Sample]:
        with open_video(self._path) as (container, stream), ThreadPoolExecutor(self._threads) as self._pool:
            self._packets = PacketReader(container, stream)
            self.frame_rate = self._packets.frame_rate
            self._small = stream.codec_context.width * stream.codec_context.height <= _SMALL_PIXELS
            threads = 1 if self._threads == 1 else 2 * self._threads
            origin, latest, passed = 0.0, -math.inf, None
            streaming = Decoder(stream, threads, self._short_side)
            if not (self._precise or self._small):
                self._thin_out(streaming)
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
                pending.append(self._pool.submit(list, self._explore(hop, judge, None)))
            most = (4 if packets < 100 else 2) * self._threads  # each holds its pictures
            while pending and (not parallel or pending[0].done() or len(pending) > most):
                yield from pending.popleft().result()
            if not parallel:
                yield from self._explore(hop, judge, streaming)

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
                ahead.append((stretches, self._pool.submit(self._keyframe, stretches[0])))
                if len(ahead) > 2 * self._threads:
                    yield ahead[0][0], ahead.popleft()[1].result()
            yield from ((stretches, first.result()) for stretches, first in ahead)

        for (stretches, first), (following, last) in pairwise(chain(started(), [([], None)])):
            yield Hop(first, stretches, following[0] if following else None, last)

    def _explore(self, hop: Hop, judge: Judge, decoder: Decoder | None) -> Iterator[Finding]:
        """What a hop holds. Without a `decoder`, the calling thread's own is used."""
        stretches = hop.stretches
        if hop.first and (verdict := judge(hop)) is not Verdict.OPEN:
            yield from (hop.first, verdict)
        elif hop.first and stretches[-1].times[0] - hop.first.time > _HALVED_SECONDS:
            half = len(stretches) // 2
            middle = self._keyframe(stretches[half])
            judge = judge.knowing(hop, middle)
            yield from self._explore(
                Hop(hop.first, stretches[:half], stretches[half], middle), judge, decoder
            )
            yield from self._explore(replace(hop, first=middle, stretches=stretches[half:]), judge, decoder)
        else:
            yield from self._decode(hop, judge.within(hop), decoder or self._decoder())

    def _decode(self, hop: Hop, judge: Judge, decoder: Decoder) -> Iterator[Finding]:
        """Decode in order, and stop as soon as the rest can be passed over."""
        if hop.first:
            decoder.begin(hop.stretches[0])
            self._thin_out(decoder)
        for stretch in hop.stretches:
            drain = stretch is hop.stretches[-1] and (hop.last is not None or hop.following is None)
            for sample in decoder.frames(stretch, self._packets, drain):
                if hop.first and sample.time < hop.first.time - 1e-4:
                    continue  # predicted from the stretch before
                yield sample
                left = hop.last.time - sample.time if hop.last else 0
                # A frame has a picture three times a second, and after whatever may be a cut.
                due = left > 0 and (sample.picture is not None or left < TOLERANCE_SECONDS)
                if due and (verdict := judge(replace(hop, first=sample))) is not Verdict.OPEN:
                    yield verdict
                    return

    def _keyframe(self, stretch: Stretch) -> Sample | None:
        return self._decoder().keyframe(stretch)

    def _decoder(self) -> Decoder:
        if not hasattr(self._own, "decoder"):
            # One at a time, and closed at once: a long video's index is large, and the codec outlives it.
            with self._opening, open_video(self._path, ignore_editlist="1") as (_, stream):
                self._own.decoder = Decoder(stream, 1, self._short_side)
            self._thin_out(self._own.decoder)
        return self._own.decoder

    def _thin_out(self, decoder: Decoder) -> None:
        if self._packets.stamped and self.frame_rate > 20:
            decoder.skip_unreferenced_frames()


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
