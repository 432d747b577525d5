"""Stream samples of a video in flat memory, decoding only what is needed.

The video is cut into hops of about two seconds, from one codec keyframe to another. Those keyframes are
decoded first. A hop is then passed over, halved at a further keyframe, or decoded, as its judge says. Hops do
not depend on each other, so several threads explore them.
"""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from vidtag.errors import VideoError
from vidtag.media.container import open_video
from vidtag.media.frames import ROUNDING, play
from vidtag.media.packets import Gop, PacketReader
from vidtag.shots import Mode
from vidtag.shots.sampler import Gap, Sample, Sampler
from vidtag.shots.skipping import TOLERANCE_SECONDS, CoverJudge, CutJudge, EdgeJudge, History, Hop

_HOP_SECONDS, _HOP_BYTES = 2.1, 16 << 20
_HALVED_SECONDS = 0.28  # a shorter hop is simply decoded
_PARALLEL_PACKETS = 170  # a longer hop is streamed, with the codec's own threads
_THINNED_FRAME_RATE = 20  # at lower rates, skipping frames would misplace cuts
# The start of a small video costs so little to decode that guessing is not worth it.
_SMALL_PIXELS, _SMALL_SECONDS = 500_000, 120
# A short clip has few moments to spare, so it is looked at more often.
_SHORT_SECONDS, _SHORT_LIMITS = 21, (3.1, 1.1)

_CHANGES = (Gap.CHANGE, Gap.CUT_SOMEWHERE)  # from the smaller to the larger

Finding = Sample | Gap


class Reader:
    """Iterate once for samples, timed from the first displayed frame; then read the attributes."""

    duration: float
    frame_rate: float
    size: tuple[int, int]
    shortfall: str | None = None
    """Why only part of the video could be read."""

    def __init__(
        self,
        path: Path,
        mode: Mode = "cover",
        *,
        threads: int = 1,
        short_side: int | None = 288,
        heartbeat: Callable[[], None] = lambda: None,
    ) -> None:
        self._path, self._mode, self._threads = path, mode, min(threads, 8)
        self._short_side, self._heartbeat = short_side, heartbeat
        self._own, self._opening = threading.local(), threading.Lock()

    def __iter__(self) -> Iterator[Sample]:
        with self._open() as (container, stream):
            threads = 1 if self._threads == 1 else 2 * self._threads
            streaming = Sampler(stream, self._packets, threads, self._short_side)
            is_short = 0 < (container.duration or 0) <= _SHORT_SECONDS * av.time_base
            judge = (CoverJudge if self._mode == "cover" else CutJudge)(*(_SHORT_LIMITS if is_short else ()))
            origin = last = None
            for last in self._samples(self._findings(streaming, History(judge))):
                if origin is None:
                    origin, self.size = last.time, last.size
                yield replace(last, time=last.time - origin)
            if origin is None or last is None:
                raise VideoError("no picture in it could be decoded")
            self.duration = max(self._packets.end, last.time + 1e-3) - origin
            self.shortfall = self._packets.shortfall(origin, self.duration)

    def samples_in_gaps(self, gaps: Iterable[Sequence[float]]) -> Iterator[list[Sample]]:
        """In place of iterating: for each gap that was left, in order, enough samples to place its edge."""
        with play(self._path) as playback:
            origin = playback.origin

        def explore(gops: list[Gop], start: float) -> list[Sample]:
            hop = Hop(self._keyframe(gops[0]), gops[:-1], gops[-1], self._keyframe(gops[-1]))
            if not (hop.first and hop.last and hop.gops):
                return []
            found = self._samples([*self._explore(hop, EdgeJudge(since=start)), hop.last])
            return [
                replace(each, time=each.time - origin, picture=None) for each in found if each.time > start
            ]

        with self._open():
            stream, pending = iter(self._packets), deque[Future[list[Sample]]]()
            gops: list[Gop] = []
            for start, end in np.add(list(gaps), origin) - ROUNDING:
                while not (gops and gops[-1].times[0] > end) and (gop := next(stream, None)):
                    self._heartbeat()
                    gops = [*gops, gop] if gop.times[0] > start + 2 * ROUNDING else [gop]
                pending.append(self._pool.submit(explore, gops, start))
                gops = gops[-1:]
                if len(pending) > 2 * self._threads:
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        with open_video(self._path) as (container, stream), ThreadPoolExecutor(self._threads) as self._pool:
            self._packets = PacketReader(container, stream)
            self.frame_rate = self._packets.frame_rate
            self._small = stream.codec_context.width * stream.codec_context.height <= _SMALL_PIXELS
            self._can_thin = self._packets.stamped and self.frame_rate > _THINNED_FRAME_RATE
            yield container, stream

    def _samples(self, findings: Iterable[Finding]) -> Iterator[Sample]:
        """In strict order of time, each marked with the gap before it."""
        latest, gap, previous = -math.inf, None, None
        for found in findings:
            self._heartbeat()
            if isinstance(found, Gap):
                gap = found
            elif found.time > latest:
                goes_on = gap in _CHANGES and previous in _CHANGES[_CHANGES.index(gap) :]
                yield replace(found, gap=Gap.MOTION if goes_on else gap)
                latest, gap, previous = found.time, None, gap

    def _findings(self, streaming: Sampler, history: History) -> Iterator[Finding]:
        pending: deque[Future[list[Finding]]] = deque()
        for hop in self._hops():
            judge = history.judge_for(hop)
            packets = sum(len(gop.packets) for gop in hop.gops)
            parallel = hop.first and hop.last and packets <= _PARALLEL_PACKETS * (2 if self._small else 1)
            if parallel:
                pending.append(self._pool.submit(list, self._explore(hop, judge)))
            most = (4 if packets < 100 else 2) * self._threads  # each holds its pictures
            while pending and (not parallel or pending[0].done() or len(pending) > most):
                yield from pending.popleft().result()
            if not parallel:
                yield from self._explore(hop, judge, streaming)

    def _hops(self) -> Iterator[Hop]:
        """Hops with the frames at their ends, which are decoded a few hops ahead."""

        def started() -> Iterator[tuple[list[Gop], Sample | None]]:
            ahead: deque[tuple[list[Gop], Future[Sample | None]]] = deque()
            start = None
            for gops in _runs(self._packets):
                self._heartbeat()
                start = gops[0].times[0] if start is None else start
                if self._mode == "frames" or (self._small and gops[0].times[0] - start < _SMALL_SECONDS):
                    yield gops, None
                    continue
                ahead.append((gops, self._pool.submit(self._keyframe, gops[0])))
                if len(ahead) > 2 * self._threads:
                    yield ahead[0][0], ahead.popleft()[1].result()
            yield from ((gops, first.result()) for gops, first in ahead)

        for (gops, first), (following, last) in pairwise(chain(started(), [([], None)])):
            yield Hop(first, gops, following[0] if following else None, last)

    def _explore(self, hop: Hop, judge: CutJudge, sampler: Sampler | None = None) -> Iterator[Finding]:
        """What a hop holds. Without a `sampler`, the calling thread's own is used."""
        gops = hop.gops
        if hop.first and (gap := judge(hop)):
            yield from (hop.first, gap)
        elif hop.first and gops[-1].times[0] - hop.first.time > _HALVED_SECONDS:
            half = len(gops) // 2
            middle = self._keyframe(gops[half])
            judge = judge.for_halves(hop, middle)
            yield from self._explore(Hop(hop.first, gops[:half], gops[half], middle), judge, sampler)
            yield from self._explore(replace(hop, first=middle, gops=gops[half:]), judge, sampler)
        else:
            yield from self._decode(hop, judge.for_rest(hop), sampler or self._sampler())

    def _decode(self, hop: Hop, judge: CutJudge, sampler: Sampler) -> Iterator[Finding]:
        """Decode in order, and stop as soon as the rest can be passed over."""
        if hop.first:
            sampler.begin(hop.gops[0])
        whole = self._mode == "frames" or (self._mode == "cuts" and self._small and not hop.first)
        for gop, following in pairwise([*hop.gops, hop.following]):
            assert gop
            end = following.times[0] if following else self._packets.end
            drain = following is hop.following and (hop.last is not None or following is None)
            for sample in sampler.frames(gop, end, thinned=self._can_thin and not whole, drain=drain):
                if hop.first and sample.time < hop.first.time - 1e-4:
                    continue  # predicted from the group before
                yield sample
                left = hop.last.time - sample.time if hop.last else 0
                due = left > 0 and (sample.picture is not None or left < TOLERANCE_SECONDS)
                if due and (gap := judge(replace(hop, first=sample))):
                    yield gap
                    return

    def _keyframe(self, gop: Gop) -> Sample | None:
        return self._sampler().keyframe(gop)

    def _sampler(self) -> Sampler:
        if not hasattr(self._own, "sampler"):
            # One at a time, and closed at once: a long video's index is large, and the codec outlives it.
            with self._opening, open_video(self._path, ignore_editlist="1") as (_, stream):
                self._own.sampler = Sampler(stream, self._packets, 1, self._short_side)
            self._own.sampler.thin_out(self._can_thin)
        return self._own.sampler


def _runs(gops: Iterable[Gop]) -> Iterator[list[Gop]]:
    """Join short groups into runs of up to about two seconds."""
    run: list[Gop] = []
    size = 0
    for gop in gops:
        if run and (max(gop.times) - run[0].times[0] > _HOP_SECONDS or size > _HOP_BYTES):
            yield run
            run, size = [], 0
        run.append(gop)
        size += gop.size
    if run:
        yield run
