"""The peer that benchmark.py measures against: 8 frames a video, SigLIP in float32, logistic regression.

    usual_recipe.py train VIDEOS TAGS.csv MODEL.npz
    usual_recipe.py tag MODEL.npz VIDEO...

Needs torch, transformers, pillow, opencv-python-headless and scikit-learn; not vidtag.
"""

import csv
import json
import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from transformers import AutoImageProcessor, SiglipModel

NAME = "google/siglip-base-patch16-224"
FRAMES = 8

siglip = SiglipModel.from_pretrained(NAME).eval()
processor = AutoImageProcessor.from_pretrained(NAME)


@torch.inference_mode()
def embed(path: str | Path) -> np.ndarray:
    capture, frames = cv2.VideoCapture(str(path)), []
    for index in (np.arange(FRAMES) + 0.5) / FRAMES * capture.get(cv2.CAP_PROP_FRAME_COUNT):
        capture.set(cv2.CAP_PROP_POS_FRAMES, int(index))
        found, frame = capture.read()
        if found:
            frames.append(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
    vectors = siglip.vision_model(**processor(images=frames, return_tensors="pt")).pooler_output
    return torch.nn.functional.normalize(vectors).mean(dim=0).numpy()


def labelled(videos: str, table: str) -> tuple[np.ndarray, np.ndarray]:
    rows = list(csv.DictReader(Path(table).read_text().splitlines()))
    return np.array([embed(Path(videos, row["file"])) for row in rows]), np.array(
        [row["tags"] for row in rows]
    )


def probe():
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier

    return OneVsRestClassifier(LogisticRegression(alpha=0.1, max_iter=1000))


def train(videos: str, table: str, model: str) -> None:
    fitted = probe().fit(*labelled(videos, table))
    weights = [np.r_[each.coef_[0], each.intercept_] for each in fitted.estimators_]
    np.savez(model, tags=fitted.classes_, weights=weights)


def tag(model: str, *paths: str) -> None:
    stored = np.load(model)
    for path in paths:
        scores = 1 / (1 + np.exp(-stored["weights"] @ np.r_[embed(path), 1]))
        print(json.dumps({"path": path, "scores": dict(zip(stored["tags"], scores.tolist(), strict=True))}))


{"train": train, "tag": tag}[sys.argv[1]](*sys.argv[2:])
