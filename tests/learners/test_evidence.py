"""How the base class weighs names, look and content, and finds tags in parts of a video."""

import numpy as np
import pytest
from made_up_bags import BLOCKS, LOOK, clip, clips, names, stranger
from sklearn.metrics import average_precision_score

from vidtag.learners import MIN_EXAMPLES, RelaxedMIL

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(bags, Y, **options):
    return RelaxedMIL().fit(bags, Y, **{"blocks": BLOCKS} | options)


def test_good_names_help_and_wrong_names_do_no_harm(rng):
    train, test = clips(rng, 6, 5, strength=0.2), clips(rng, 6, 30, strength=0.2)
    unnamed = fit(*train).score(*test)
    assert fit(*train, prior=names(range(6))).score(*test) > unnamed + 0.05
    assert fit(*train, prior=names(range(20, 26))).score(*test) > unnamed - 0.02
    assert fit(*train, prior=names([1, 2, 3, 4, 5, 0])).score(*test) > unnamed - 0.02


def test_content_and_look_each_get_the_block_that_shows_them(rng):
    def videos(count):
        subjects, casts = np.arange(count) % 6, rng.permutation(count) < count // 6
        bags = [clip(rng, subject, cast=cast) for subject, cast in zip(subjects, casts, strict=True)]
        return bags, np.column_stack([np.eye(6)[subjects], casts])

    (bags, Y), (unseen, truth) = videos(36), videos(180)
    found = [
        average_precision_score(truth, fit(bags, Y, blocks=blocks).predict_proba(unseen), average=None)
        for blocks in (BLOCKS, *({name: block} for name, block in BLOCKS.items()))
    ]
    assert found[0].min() > 0.9
    assert (found[0] > np.maximum(*found[1:]) - 0.03).all()


@pytest.mark.parametrize("tags", [2, 5])
@pytest.mark.parametrize("named", [False, True])
def test_strangers_get_no_tag_though_every_example_had_one(rng, tags, named):
    learner = fit(*clips(rng, tags, 5), prior=names(range(tags)) if named else None)
    bags, Y = clips(rng, tags, 20)
    assert np.mean(learner.predict(bags) == Y) > 0.97
    assert learner.predict([stranger(rng) for _ in range(50)]).any(axis=1).mean() < 0.1


@pytest.mark.parametrize("tags", [2, 5])
def test_named_tags_that_never_met_are_both_found_in_one_frame(rng, tags):
    learner = fit(*clips(rng, tags, 5), prior=names(range(tags)))
    found = learner.predict([clip(rng, 0, 1) for _ in range(30)])
    assert np.mean((found == (np.arange(tags) < 2)).all(axis=1)) > 0.85


def test_only_tags_that_avoid_each_other_compete(rng):
    def videos(each):
        bags, Y = clips(rng, 5, each, strength=0.22)
        return bags, np.column_stack([Y, Y[:, :2].any(axis=1)])

    learner = fit(*videos(20))
    rivals = learner.predictor_.calibration.competition.rivals
    assert rivals[0].tolist() == [False, True, True, True, True, False]
    assert learner.predict([clip(rng, 0) for _ in range(20)])[:, [0, 5]].all()


def test_the_least_number_of_examples_is_enough(rng):
    bags, Y = clips(rng, 4, 20)
    assert np.mean(fit(*clips(rng, 4, MIN_EXAMPLES)).predict(bags) == Y) > 0.9


def test_a_tag_confined_to_one_group_is_learned_but_not_claimed(rng):
    bags, Y = clips(rng, 4, 5)
    learner = fit(bags, Y, groups=np.where(Y[:, 0], -1, np.arange(20)))
    assert learner.predict([clip(rng, 0) for _ in range(20)])[:, 0].mean() > 0.8
    assert (learner.held_out_proba_[:5, 0] < learner.thresholds_[0]).all()


def test_groups_that_allow_no_test_give_a_model_and_no_figures(rng, caplog):
    bags, Y = clips(rng, 3, 5)
    learner = fit(bags, Y, groups=Y.argmax(axis=1))
    assert np.isnan(learner.held_out_proba_).all() and "No tag can be tested" in caplog.text
    bags, Y = clips(rng, 3, 10)
    assert np.mean(learner.predict(bags) == Y) > 0.95


def test_a_tag_on_every_video_is_not_given_to_strangers(rng):
    learner = fit(clips(rng, 1, 8)[0], np.ones(8))
    assert learner.predict([clip(rng, 0) for _ in range(20)]).mean() > 0.9
    assert learner.predict([stranger(rng) for _ in range(20)]).mean() < 0.1


def test_joined_clips_get_all_their_tags_at_the_right_keyframes(rng):
    predictor = fit(*clips(rng, 5, 5)).predictor_
    video, keyframes = predictor.predict(np.vstack([clip(rng, 3), clip(rng, 0), clip(rng, 1)]))
    assert np.flatnonzero(video >= predictor.thresholds).tolist() == [0, 1, 3]
    assert np.array_equal(predictor.relevant(keyframes)[:, [3, 0, 1]], np.eye(3).repeat(3, axis=0))


@pytest.mark.parametrize("length", [10, 400])
def test_a_tenth_of_a_long_video_is_found_and_nothing_else(rng, length):
    predictor = fit(*clips(rng, 5, 8)).predictor_
    shown = np.arange(length) % 10 == 4
    video, keyframes = predictor.predict(
        np.vstack([clip(rng, 2) if each else stranger(rng) for each in shown])
    )
    assert np.flatnonzero(video >= predictor.thresholds).tolist() == [2]
    assert np.mean(predictor.relevant(keyframes)[:, 2] == shown.repeat(3)) > 0.98


def test_training_on_videos_where_the_tag_is_a_tenth(rng):
    def videos(each):
        subjects = np.repeat(np.arange(3), each)
        bags = [np.vstack([clip(rng, subject), *(stranger(rng) for _ in range(9))]) for subject in subjects]
        return bags, np.eye(3)[subjects]

    learner, (bags, Y) = fit(*videos(10)), videos(10)
    assert (learner.predictor_.sources[1].scorer.scorer.alpha <= 0.25).all()
    assert np.mean(learner.predict(bags) == Y) > 0.95
    best = [
        each[:, tags.argmax()].argmax()
        for each, tags in zip(learner.predict_keyframe_proba(bags), Y, strict=True)
    ]
    assert max(best) < 3


def test_a_subject_before_a_fixed_camera_is_not_averaged_away(rng):
    background = clip(rng, 20, keyframes=1).astype(float)

    def video(visited):
        bag = background + rng.normal(0, 0.012, (5, background.shape[1]))
        bag[2, LOOK] += 0.3 * visited
        return bag

    Y = np.arange(20) % 2
    predictor = fit([video(visited) for visited in Y], Y).predictor_
    probability, keyframes = predictor.predict(video(True))
    assert probability > 0.8 and predictor.predict(video(False))[0] < 0.2
    assert predictor.relevant(keyframes)[:, 0].tolist() == [False, False, True, False, False]


def test_ungrouped_clips_of_one_scene_do_not_vouch_for_each_other(rng):
    scenes = [clip(rng, rng.integers(10, 40), keyframes=6) for _ in range(40)]
    Y = (rng.random((40, 3)) < 0.4).repeat(2, axis=0)
    learner = fit([half for scene in scenes for half in np.split(scene, 2)], Y)
    assert average_precision_score(Y, learner.held_out_proba_) < 0.6


def test_examples_that_are_all_one_scene_can_still_be_tested(rng):
    bags = [keyframe[None] for subject in range(3) for keyframe in clip(rng, subject, keyframes=6)]
    Y = np.eye(3).repeat(6, axis=0)
    assert average_precision_score(Y, fit(bags, Y).held_out_proba_) == 1
