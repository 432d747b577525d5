import csv
import runpy
from collections import Counter
from pathlib import Path

import av
import numpy as np
import skimage.data

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "sample_videos"
script = runpy.run_path(str(ROOT / "scripts" / "render_samples.py"))


def test_the_samples_are_small_and_enough_to_train_on():
    rows = list(csv.DictReader((SAMPLES / "tags.csv").read_text().splitlines()))
    assert {path.name for path in SAMPLES.glob("*.mp4")} == {"unseen.mp4", *(row["file"] for row in rows)}
    assert min(Counter(tag for row in rows for tag in row["tags"].split(";")).values()) >= 5
    assert sum(path.stat().st_size for path in SAMPLES.iterdir()) < 3_000_000


def test_every_photograph_is_free_to_use_and_credited():
    for photo in script["PHOTOS"].values():
        assert photo.licence in " ".join(getattr(skimage.data, photo.name).__doc__.split())
    assert (SAMPLES / "CREDITS.md").read_text() == script["credits_page"]()


def test_a_rendered_shot_moves(tmp_path):
    script["render_clip"](tmp_path / "clip.mp4", ["cat"], np.random.default_rng(0))
    with av.open(tmp_path / "clip.mp4") as container:
        first, *between, last = (frame.to_ndarray().astype(int) for frame in container.decode(video=0))
    assert len(between) >= 46
    assert np.abs(last - first).mean() > 5
