"""Pass a hop over, halve it at a further keyframe, or decode it, as its `Judge` says."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from vidtag.media.container import open_video
from vidtag.media.decoder import Decoder, Sample
from vidtag.media.stretches import PacketReader, Stretch
from vidtag.shots.suspicion import TOLERANCE_SECONDS, Hop, Judge, Verdict

_HALVED_SECONDS = 0.28  # a shorter hop is simply decoded
_THINNED_FRAME_RATE = 20  # at lower rates, skipping frames would misplace cuts

Finding = Sample | Verdict
"""A frame, or the verdict on frames that were passed over."""


class Explorer:
    """Works on the hops of one video from any number of threads, each with a decoder of its own."""

    def __init__(self, path: Path, packets: PacketReader, short_side: int) -> None:
        self._path, self._packets, self._short_side = path, packets, short_side
        self._own, self._opening = threading.local(), threading.Lock()

    def keyframe(self, stretch: Stretch) -> Sample | None:
        return self._decoder().keyframe(stretch)

    def explore(self, hop: Hop, judge: Judge, decoder: Decoder | None = None) -> Iterator[Finding]:
        """What a hop holds. Without a `decoder`, the calling thread's own is used."""
        stretches = hop.stretches
        if hop.first and (verdict := judge(hop)) is not Verdict.OPEN:
            yield from (hop.first, verdict)
        elif hop.first and stretches[-1].times[0] - hop.first.time > _HALVED_SECONDS:
            half = len(stretches) // 2
            middle = self.keyframe(stretches[half])
            judge = judge.knowing(hop, middle)
            yield from self.explore(Hop(hop.first, stretches[:half], stretches[half], middle), judge, decoder)
            yield from self.explore(replace(hop, first=middle, stretches=stretches[half:]), judge, decoder)
        else:
            yield from self._decode(hop, judge.within(hop), decoder or self._decoder())

    def thin_out(self, decoder: Decoder) -> None:
        """Let a decoder skip frames, where those that are left keep their times and lie close together."""
        if self._packets.stamped and self._packets.frame_rate > _THINNED_FRAME_RATE:
            decoder.skip_unreferenced_frames()

    def _decode(self, hop: Hop, judge: Judge, decoder: Decoder) -> Iterator[Finding]:
        """Decode in order, and stop as soon as the rest can be passed over."""
        if hop.first:
            decoder.begin(hop.stretches[0])
            self.thin_out(decoder)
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

    def _decoder(self) -> Decoder:
        if not hasattr(self._own, "decoder"):
            # One at a time, and closed at once: a long video's index is large, and the codec outlives it.
            with self._opening, open_video(self._path, ignore_editlist="1") as (_, stream):
                self._own.decoder = Decoder(stream, 1, self._short_side)
            self.thin_out(self._own.decoder)
        return self._own.decoder
