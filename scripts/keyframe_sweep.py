"""Show what each threshold of the keyframe choice does, by changing one at a time.

Usage: keyframe_sweep.py DATA [--clips N]

Excerpts: of the 4 s excerpts of DATA/fixed with a visitor for a second or more, the share with a keyframe
on the visitor. Visits: how many come out as ranges of their own, and how well these overlap, if exactly the
keyframes within a visit are tagged. The other columns are keyframes a clip, or a minute for `fixed`.
"""

import argparse
import csv
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from tables import print_heading, print_row

from vidtag.bags import Timeline
from vidtag.scan import find_videos
from vidtag.shots.change import Sensitivity
from vidtag.shots.keyframes import Coverage
from vidtag.shots.pieces import Piece, find_pieces
from vidtag.shots.reader import Reader
from vidtag.shots.survey import SpanLog

SETS = ("kinetics", "msrvtt", "ucf", "sky", "actions")
EXCERPT_SECONDS, EXCERPT_STEP = 4, 0.4


def read(path: Path) -> list[Piece]:
    pieces = find_pieces(Reader(path), join_brief_shots=True)
    return [replace(p, samples=[replace(s, picture=s.sketch) for s in p.samples]) for p in pieces]


def keyframes(pieces: list[Piece], coverage: Coverage) -> Timeline:
    log = SpanLog(lambda time, picture: None, coverage, across_shots=True)
    for piece in pieces:
        log.add(piece)
    return log.timeline(pieces[-1].end)


def excerpts(path: Path, visits: np.ndarray) -> Iterator[tuple[list[Piece], np.ndarray]]:
    """Each is encoded as a file of its own, and comes with the visits on its clock."""
    with av.open(path) as source, TemporaryDirectory() as work:
        rate, target = source.streams.video[0].average_rate, Path(work, "excerpt.mp4")
        frames = [frame.reformat(384, 216) for frame in source.decode(video=0)]
        length = round(EXCERPT_SECONDS * rate)
        for first in range(0, len(frames) - length, round(EXCERPT_STEP * rate)):
            inside = np.clip(visits - float(first / rate), 0, EXCERPT_SECONDS)
            if np.diff(inside).max() < 1:
                continue
            with av.open(target, "w") as output:
                stream = output.add_stream("libx264", rate, {"preset": "veryfast"}, width=384, height=216)
                for index, frame in enumerate(frames[first : first + length]):
                    frame.pts, frame.time_base, frame.pict_type = index, 1 / rate, 0
                    output.mux(stream.encode(frame))
                output.mux(stream.encode())
            yield read(target), inside[inside[:, 0] < inside[:, 1]]


def on_visitor(timeline: Timeline, visits: np.ndarray) -> np.ndarray:
    return ((visits[:, :1] <= timeline.times) & (timeline.times <= visits[:, 1:])).any(axis=0)


def overlaps(timeline: Timeline, visits: np.ndarray) -> list[float]:
    """For each visit, the best intersection over union among the ranges."""
    turns = np.diff(on_visitor(timeline, visits)[timeline.rows].astype(int), prepend=0, append=0)
    ranges = np.append(timeline.spans[:, 0], timeline.spans[-1, 1])[turns != 0].reshape(-1, 2)
    return [
        max(((min(b, end) - max(a, start)) / (max(b, end) - min(a, start)) for a, b in ranges), default=0)
        for start, end in visits
    ]


def settings() -> Iterator[tuple[str, Coverage]]:
    usual = Coverage()
    yield "defaults", usual
    for factor in (0.5, 2):
        for name in (field.name for field in fields(Sensitivity)):
            value = getattr(usual.sensitivity, name) * factor
            yield f"{name} {value:g}", replace(usual, sensitivity=replace(usual.sensitivity, **{name: value}))
        for name in (field.name for field in fields(Coverage) if field.name != "sensitivity"):
            value = getattr(usual, name) * factor
            yield f"{name} {value:g}", replace(usual, **{name: value})


def load(data: Path, clips: int) -> tuple[list, list, list]:
    rows = list(csv.DictReader((data / "fixed/visits.csv").read_text().splitlines()))
    visits = {
        data / "fixed" / name: np.array([(r["start"], r["end"]) for r in rows if r["file"] == name], float)
        for name in sorted({row["file"] for row in rows})
    }
    sets = [find_videos([data / name / "videos"]) for name in SETS]
    return (
        [(read(path), times) for path, times in visits.items()],
        [excerpt for path, times in visits.items() for excerpt in excerpts(path, times)],
        [[read(path) for path in paths[:: max(1, len(paths) // clips)]] for paths in sets],
    )


def report(name: str, coverage: Coverage, whole: list, short: list, sets: list) -> None:
    hits = [on_visitor(keyframes(pieces, coverage), visits).any() for pieces, visits in short]
    timelines = [(keyframes(pieces, coverage), visits) for pieces, visits in whole]
    found = np.concatenate([overlaps(*each) for each in timelines])
    rate = 60 * sum(len(t.times) for t, _ in timelines) / sum(t.spans[-1, 1] for t, _ in timelines)
    counts = [np.mean([len(keyframes(pieces, coverage).times) for pieces in clips]) for clips in sets]
    shares = f"{np.mean(hits):.1%}", f"{sum(found > 0.6)} of {len(found)}", f"{found.mean():.2f}"
    print_row(name, *shares, *(f"{count:.1f}" for count in (rate, *counts)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--clips", type=int, default=30, help="about this many of each set")
    arguments = parser.parse_args()
    footage = load(arguments.data, arguments.clips)
    print_heading("Setting", "Excerpts", "Visits", "Overlap", "fixed", *SETS)
    for name, coverage in settings():
        report(name, coverage, *footage)


if __name__ == "__main__":
    main()
