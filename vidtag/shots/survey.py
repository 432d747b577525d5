"""Read a video once, for its facts, shots and keyframes."""

from collections import deque
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from vidtag.bags import Bag, Timeline
from vidtag.media.pictures import without_bars
from vidtag.shots import Mode
from vidtag.shots.change import Looks, changed_cells
from vidtag.shots.keyframes import Coverage, choose_keyframes
from vidtag.shots.pieces import Piece, find_pieces
from vidtag.shots.reader import Reader
from vidtag.shots.sampler import Gap, Sample

_REMEMBERED_IN_SHOT, _REMEMBERED_IN_VIDEO = 8, 256


def survey(
    path: Path,
    on_keyframe: Callable[[float, np.ndarray], None],
    *,
    mode: Mode = "cover",
    threads: int = 1,
    short_side: int | None = 288,
    heartbeat: Callable[[], None] = lambda: None,
) -> Bag:
    """A bag without tracks. `on_keyframe` gets each keyframe's time and RGB picture, not always in order.

    A `short_side` of None says that the pictures will not be used, which makes decoding quicker.
    """
    reader = Reader(path, mode, threads=threads, short_side=short_side, heartbeat=heartbeat)
    log = SpanLog(on_keyframe, Coverage(), across_shots=mode == "cover")
    for piece in find_pieces(reader, join_brief_shots=mode == "cover"):
        log.add(piece)
    return Bag(
        "partial" if reader.shortfall else "ok",
        reader.shortfall,
        duration=round(reader.duration, 3),
        width=reader.size[0],
        height=reader.size[1],
        frame_rate=reader.frame_rate,
        keyframes=log.timeline(reader.duration),
        cuts=np.round(np.array(log.cuts, float), 3),
        gaps=np.round(np.reshape(log.gaps, (-1, 2)), 3),
        steady=bool(log.steady_seconds > reader.duration / 2),
        at_rest=np.array(log.rest_surplus) > 0,
    )


class SpanLog:
    """Collects the keyframes of one piece after another, and the spans that they stand for."""

    def __init__(
        self, on_keyframe: Callable[[float, np.ndarray], None], coverage: Coverage, across_shots: bool
    ) -> None:
        self._on_keyframe, self._coverage, self._across_shots = on_keyframe, coverage, across_shots
        self._resting: dict[int, Looks] = {}
        self._recent: deque[tuple[int, np.ndarray]] = deque(maxlen=_REMEMBERED_IN_VIDEO)
        self._was_at_rest = False
        self._times: list[float] = []
        self._starts: list[float] = []
        self._rows: list[int] = []
        self.cuts: list[float] = []
        self.gaps: list[tuple[float, float]] = []
        self.steady_seconds = 0.0
        self.rest_surplus: list[float] = []
        """For each span, its seconds at rest less its other seconds."""

    def add(self, piece: Piece) -> None:
        if piece.starts_shot:
            self._resting.clear()
            if not self._across_shots:
                self._recent.clear()
        seconds = np.diff([*(edge.time for edge in piece.edges), piece.end])
        known = list(self._resting)[: -_REMEMBERED_IN_SHOT - 1 : -1]
        self._resting = {row: self._resting[row] for row in reversed(known)}
        looks = [self._resting[row] for row in known]
        choice = choose_keyframes(piece.samples, seconds, looks, piece.seconds_read, self._coverage)
        rows = {
            k: known[-1 - k] if k < 0 else self._row(piece.samples[k]) for k in np.unique(choice.keyframes)
        }
        for k in np.unique(choice.keyframes[choice.at_rest]):
            look = self._resting.pop(rows[k], None)  # and back in as the latest
            self._resting[rows[k]] = look or Looks.of(piece.samples[k].sketch)
        for index, (edge, at_rest) in enumerate(zip(piece.edges, choice.at_rest, strict=True)):
            row = rows[choice.keyframes[index]]
            if (piece.starts_shot and not index) or row != self._rows[-1]:
                self._starts.append(edge.time)
                self._rows.append(row)
                self.rest_surplus.append(0)
                # Where a picture only drifts from one keyframe to the next, there is no exact time to find.
                if edge.is_rough and (at_rest or self._was_at_rest or edge.after.gap is not Gap.NO_CUT):
                    self.gaps.append((edge.before.time, edge.after.time))
            self.rest_surplus[-1] += seconds[index] if at_rest else -seconds[index]
            self._was_at_rest = at_rest
        self.cuts += piece.cuts
        self.steady_seconds += choice.steady_seconds

    def timeline(self, duration: float) -> Timeline:
        order, edges = np.argsort(self._times), np.round([*self._starts, duration], 3)
        spans = np.stack([edges[:-1], edges[1:]], axis=1)
        return Timeline(np.array(self._times)[order], spans, np.argsort(order)[self._rows])

    def _row(self, sample: Sample) -> int:
        """That of a new keyframe, unless an earlier one shows the same."""
        sensitivity = self._coverage.sensitivity
        for row, sketch in reversed(self._recent):
            if cv2.norm(sketch, sample.sketch, cv2.NORM_L1) < 4 * sketch.size and not changed_cells(
                Looks.of(sketch), Looks.of(sample.sketch), 0, sensitivity
            ):
                return row
        assert sample.picture is not None
        self._recent.append((len(self._times), sample.sketch))
        self._times.append(round(sample.time, 3))
        self._on_keyframe(self._times[-1], without_bars(sample.picture))
        return len(self._times) - 1
