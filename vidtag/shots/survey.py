"""Read a video once, for its facts, shots and keyframes."""

from collections import deque
from collections.abc import Callable
from pathlib import Path

import numpy as np

from vidtag.bags import Bag, Timeline
from vidtag.shots import Mode
from vidtag.shots.keyframes import find_twin
from vidtag.shots.montages import thin_montages
from vidtag.shots.reader import Reader
from vidtag.shots.spans import find_spans


def survey(
    path: Path,
    on_keyframe: Callable[[float, np.ndarray], None],
    *,
    mode: Mode = "cover",
    threads: int = 1,
    short_side: int = 288,
    heartbeat: Callable[[], None] = lambda: None,
) -> Bag:
    """A bag without tracks. `on_keyframe` gets each keyframe's time and RGB picture, not always in order."""
    reader = Reader(
        path, precise=mode == "frames", threads=threads, short_side=short_side, heartbeat=heartbeat
    )
    times: list[float] = []
    recent: deque[np.ndarray] = deque(maxlen=256)
    rows: dict[float, int] = {}
    spans, span_keyframes, cuts = [], [], []
    for span in thin_montages(find_spans(reader)) if mode == "cover" else find_spans(reader):
        keyframe = span.keyframe
        if keyframe.time not in rows:
            twin = find_twin(keyframe.look, recent) if mode == "cover" else None
            rows[keyframe.time] = len(times) if twin is None else len(times) - len(recent) + twin
            if twin is None:
                times.append(round(keyframe.time, 3))
                recent.append(keyframe.look)
                on_keyframe(times[-1], keyframe.picture)
        spans.append((span.start, span.end))
        span_keyframes.append(rows[keyframe.time])
        if span.starts_shot and span.start:
            cuts.append(span.start)
    order = np.argsort(times, kind="stable")
    return Bag(
        "partial" if reader.damage else "ok",
        reader.damage,
        duration=round(reader.duration, 3),
        width=reader.size[0],
        height=reader.size[1],
        frame_rate=reader.frame_rate,
        keyframes=Timeline(np.array(times)[order], np.round(spans, 3), np.argsort(order)[span_keyframes]),
        cuts=np.round(np.array(cuts, float), 3),
    )
