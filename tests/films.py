"""Small videos with known answers, drawn here and encoded by PyAV."""

from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np

from vidtag.bags import Bag
from vidtag.errors import VideoError
from vidtag.extraction.settings import Recipe
from vidtag.extraction.task import make_bag
from vidtag.features import FeatureSet

RATE = 25
SMALL, LARGE = (160, 90), (960, 540)  # a large video is read sparsely
COLOURS = {"red": (190, 50, 40), "blue": (40, 70, 190), "green": (70, 180, 60), "violet": (120, 40, 140)}
STORY = (("red", 30), ("blue", 20), ("green", 25))
CUTS = [1.2, 2.0]
DURATION = 3.0


@cache
def backdrop(colour, size, seed=0):
    """A blotchy texture, twice as wide as the picture."""
    rng = np.random.default_rng([seed, *COLOURS[colour]])
    blotches = cv2.resize(rng.normal(0, 28, (9, 32)), (2 * size[0], size[1]), interpolation=cv2.INTER_CUBIC)
    return np.clip(blotches[..., None] + COLOURS[colour], 0, 255).astype(np.uint8)


def shot(colour, frames, size=SMALL, pan=0.002, seed=0):
    """A slow pan, with a pale block at the top left that shows which way is up."""
    width, height = size
    for index in range(frames):
        left = round(index * pan * width) % width
        picture = backdrop(colour, size, seed)[:, left : left + width].copy()
        picture[height // 12 : height // 4, width // 16 : width // 5] = 225
        yield picture


def slide(number, size):
    """A title and three lines of random words, on white."""
    rng, picture = np.random.default_rng(number), np.full((size[1], size[0], 3), 255, np.uint8)
    for line in range(4):
        words = " ".join("".join(rng.choice(list("aeilmnorstw"), rng.integers(2, 8))) for _ in range(4))
        corner, scale = (size[0] // 12, (line + 1) * size[1] // 6), size[0] / (600 if line == 0 else 900)
        cv2.putText(
            picture, words, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, (0, 0, 60), max(1, size[0] // 480)
        )
    return picture


def story(size=SMALL, shots=STORY, seed=0):
    return [picture for colour, frames in shots for picture in shot(colour, frames, size, seed=seed)]


def write(
    path, pictures, codec="libx264", *, rate=RATE, pix_fmt="yuv420p", options=None, stamps=None,
    muxer=None, setup=None,
):  # fmt: skip
    """Encode pictures. `stamps` are in frames; `setup(container, stream)` runs before the first one."""
    if codec == "libx264":
        options = {"preset": "veryfast", "crf": "20"} | (options or {})
    elif codec == "libx265":
        options = {"preset": "ultrafast", "crf": "16", "x265-params": "log-level=none"} | (options or {})
    with av.open(path, "w", options=muxer or {}) as container:
        stream = container.add_stream(codec, rate, options=options or {})
        for index, picture in enumerate(pictures):
            frame = picture
            if isinstance(picture, np.ndarray):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            if index == 0:
                context = stream.codec_context
                context.width, context.height = frame.width, frame.height
                context.pix_fmt, context.thread_count = pix_fmt, 1
                if "264" not in codec and "265" not in codec:
                    context.bit_rate = 100 * frame.width * frame.height
                if setup:
                    setup(container, stream)
            frame.pts, frame.time_base = index if stamps is None else stamps[index], Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return Path(path)


def read(path, *, features=(), precise=False, threads=1):
    """A video's bag, made in this process."""
    mode = "frames" if precise else "cover" if features else "cuts"
    try:
        return make_bag(Path(path), Recipe(FeatureSet(features), mode, large_pictures=True), threads)
    except VideoError as error:
        return Bag("error", str(error))


def pictures_of(bag):
    return [cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB) for jpeg in bag.thumbnails]


def library(folder):
    """Twelve two-shot clips, each tagged with its two colours, and their tags.csv."""
    folder.mkdir(parents=True)
    pairs = [(a, b) for a in COLOURS for b in COLOURS if a != b]
    for seed, (a, b) in enumerate(pairs):
        write(folder / f"{a}-{b}.mp4", story(shots=((a, 26), (b, 26)), seed=seed + 1))
    rows = "".join(f"{a}-{b}.mp4,{a};{b}\n" for a, b in pairs)
    (folder.parent / "tags.csv").write_text(f"file,tags\n{rows}")
    return folder
