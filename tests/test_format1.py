"""Models of format 1 keep their scores.

Never make the files in data/format1 again: vidtag 0.1.0 saved them, and they stand for the models that users
have. `default` and `words` use the tiny encoder. `scenes` was fitted to made-up bags, on which every part of
the calibration has an effect. The rest are the learners, most on a few columns of the sample videos' colour
moments. `scores.npz` has eight frames, the rows of five bags made of them, and what 0.1.0 said of each bag.
"""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from vidtag import format1, model_file
from vidtag.errors import VidtagError
from vidtag.scoring import storage

FOLDER = Path(__file__).parent / "data" / "format1"
NAMES = sorted(path.stem for path in FOLDER.glob("*.vidtag"))
STORED = dict(np.load(FOLDER / "scores.npz"))


def read(name):
    return model_file.read(FOLDER / f"{name}.vidtag")[1:]


def bags(name):
    source = "scenes." if name == "scenes" else "samples."
    tracks = {key.removeprefix(source): frames for key, frames in STORED.items() if key.startswith(source)}
    for rows in np.split(STORED["rows"], STORED["sizes"].cumsum()[:-1]):
        yield {track: frames[rows] for track, frames in tracks.items()}


def assert_scores_are_kept(predictor, name):
    answers = map(predictor.predict, bags(name))
    found = [np.vstack([video, keyframes[:: max(1, len(keyframes) // 8)]]) for video, keyframes in answers]
    np.testing.assert_allclose(np.concatenate(found), STORED[f"scores.{name}"], rtol=2e-3, atol=1e-12)
    np.testing.assert_array_equal(predictor.thresholds, STORED[f"thresholds.{name}"])


def test_the_stored_models_hold_every_class_of_the_format():
    documents = json.dumps([read(name)[0]["predictor"] for name in NAMES])
    assert set(re.findall(r'"class": "(\w+)"', documents)) == set(format1._BUILDERS)


@pytest.mark.parametrize("name", NAMES)
def test_a_model_keeps_its_scores(name):
    assert_scores_are_kept(format1.restore(*read(name)), name)


@pytest.mark.parametrize("name", ["default", "mc2b"])
def test_a_model_can_be_stored_again(name):
    classes = [format1.Format1Predictor]
    description, arrays = storage.flatten(format1.restore(*read(name)), classes)
    assert_scores_are_kept(storage.restore(json.loads(json.dumps(description)), arrays, classes), name)


@pytest.mark.parametrize("name", ["scenes", "words", "krm"])
def test_stacked_keyframes_score_as_each_does_alone(name):
    predictor, tracks = format1.restore(*read(name)), list(bags(name))[2]
    alone = [predictor.predict({key: x[[row]] for key, x in tracks.items()})[1][0] for row in range(8)]
    np.testing.assert_allclose(predictor.instances(tracks), alone, rtol=2e-3)


@pytest.mark.parametrize("change", [{"predictor": []}, {"predictor": {"class": "Popen"}}, {"tags": ["cat"]}])
def test_a_model_that_does_not_add_up_is_refused(change):
    facts, arrays = read("svm")
    with pytest.raises(VidtagError, match="damaged"):
        format1.restore(facts | change, arrays)
