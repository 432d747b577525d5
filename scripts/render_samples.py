"""Render sample_videos/ from the public-domain and CC0 photographs inside the scikit-image wheel.

Usage: python scripts/render_samples.py [FOLDER]
"""

import argparse
import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np
import skimage.data

WIDTH, HEIGHT, FRAME_RATE = 384, 216, 24
CLIPS = 24
MOVES = ((1.0, 0.75), (0.75, 1.0), (0.8, 0.8))
"""Share of the photograph's width in view as a shot starts and ends: zoom in, zoom out, pan."""


@dataclass(frozen=True)
class Photo:
    name: str
    """Its function in `skimage.data`."""
    credit: str
    licence: str
    subject_height: float = 0.5
    """Where the camera aims, from the top (0) to the bottom (1)."""


TAGGED = {
    "astronaut": Photo("astronaut", "NASA; portrait of Eileen Collins", "public domain", 0.28),
    "cat": Photo("chelsea", "Stefan van der Walt", "CC0"),
    "coffee": Photo("coffee", "Rachel Michetti, courtesy of Pikolo Espresso Bar", "CC0", 0.45),
    "galaxies": Photo("hubble_deep_field", "NASA; Hubble eXtreme Deep Field", "public domain"),
    "rocket": Photo("rocket", "SpaceX; Falcon 9 carrying DSCOVR", "public domain", 0.6),
}
# Shots that no tag describes, as real footage has.
UNTAGGED = {
    "wall": Photo("brick", "CC0Textures, Bricks25", "CC0"),
    "tripod": Photo("camera", "Lav Varshney", "CC0", 0.35),
    "clock": Photo("clock", "Stefan van der Walt", "public domain"),
}
PHOTOS = TAGGED | UNTAGGED
UNSEEN = ("rocket", "wall", "cat")

CREDITS = """\
# Credits

`scripts/render_samples.py` renders these clips by panning and zooming over photographs that ship with
scikit-image. Credits and licences are as its documentation gives them. Every clip reuses the same few
photographs, so they show how vidtag is used, not how accurate it is.

`tags.csv` lists every clip but `unseen.mp4`, which is there to be tagged. Its shots are: {unseen}.
The last three subjects below have no tag.

| Subject | `skimage.data` | Credit | Licence |
|---|---|---|---|
"""


def shot(photo: Photo, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Two to three seconds of one camera move over the photograph."""
    picture = getattr(skimage.data, photo.name)()
    if picture.ndim == 2:
        picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)
    scale = 1.25 * WIDTH / picture.shape[1]  # near the size shown, so that fine detail does not shimmer
    picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    height, width = picture.shape[:2]

    views = []
    sides = rng.permutation([rng.uniform(0.05, 0.3), rng.uniform(0.7, 0.95)])
    for share, side in zip(rng.choice(MOVES) * rng.uniform(0.85, 1), sides, strict=True):
        step = share * width / WIDTH
        aim = (photo.subject_height + rng.uniform(-0.05, 0.05)) * height
        top = np.clip(aim - step * HEIGHT / 2, 0, height - step * HEIGHT)
        views.append([[step, 0, side * (width - step * WIDTH)], [0, step, top]])
    for view in np.linspace(views[0], views[1], num=rng.integers(4, 7) * FRAME_RATE // 2):
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        yield cv2.warpAffine(picture, view, (WIDTH, HEIGHT), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def render_clip(path: Path, subjects: Sequence[str], rng: np.random.Generator) -> None:
    with av.open(path, "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", FRAME_RATE, {"crf": "28", "threads": "1"})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for subject in subjects:
            for picture in shot(PHOTOS[subject], rng):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())


def storyboards(rng: np.random.Generator) -> Iterator[list[str]]:
    """The subjects of each clip: two or three of the tags least used so far, and mostly an untagged shot."""
    uses = dict.fromkeys(TAGGED, 0)
    for number in range(CLIPS):
        tags = sorted(uses, key=lambda tag: uses[tag] + rng.uniform(0, 3))[: 2 if number % 4 else 3]
        for tag in tags:
            uses[tag] += 1
        filler = [list(UNTAGGED)[number % len(UNTAGGED)]] if number % 4 else []
        yield rng.permutation(tags + filler).tolist()


def credits_page() -> str:
    rows = (
        f"| {subject} | `{photo.name}` | {photo.credit} | {photo.licence} |\n"
        for subject, photo in PHOTOS.items()
    )
    return CREDITS.format(unseen=", ".join(UNSEEN)) + "".join(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parents[1] / "sample_videos")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    with (folder / "tags.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["file", "tags"])
        for number, subjects in enumerate(storyboards(rng), start=1):
            name = f"clip{number:02}.mp4"
            render_clip(folder / name, subjects, rng)
            table.writerow([name, ";".join(sorted(TAGGED.keys() & subjects))])
    render_clip(folder / "unseen.mp4", UNSEEN, rng)
    (folder / "CREDITS.md").write_text(credits_page(), encoding="utf-8")


if __name__ == "__main__":
    main()
