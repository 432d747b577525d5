"""How the decision model weighs names and tracks, and finds tags in parts of a video."""

import numpy as np
import pytest
from made_up_videos import clip, clips, joined, names, stranger, tracks_of
from sklearn.metrics import average_precision_score, roc_auc_score

from vidtag.decision import fitting
from vidtag.learners import RelaxedMIL

pytestmark = pytest.mark.filterwarnings("error")
ALL = ("histogram", "siglip2", "sound")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(videos, Y, features=("histogram", "siglip2"), groups=None, **options):
    groups = np.arange(len(Y)) if groups is None else groups
    return fitting.fit(
        RelaxedMIL(), videos, np.asarray(Y, float).reshape(len(Y), -1), groups, features, **options
    )


def predict(fitted, video):
    return fitted.predictor.predict(video, video["siglip2"].timeline)


def scores(fitted, videos):
    return np.array([predict(fitted, video)[0] for video in videos])


def chosen(fitted, videos):
    return scores(fitted, videos) >= fitted.thresholds


def kept(fitted):
    return {name for source in fitted.predictor.sources for name in source.view.names}


def test_good_names_help_and_wrong_names_do_little_harm(rng):
    train, (test, Y) = clips(rng, 6, 5, strength=0.08), clips(rng, 6, 30, strength=0.08)
    unnamed, good, meaningless, misleading = (
        average_precision_score(Y, scores(fit(*train, names=each), test))
        for each in (None, names(range(6)), names(range(70, 76)), names([1, 2, 3, 4, 5, 0]))
    )
    assert good > unnamed + 0.1
    assert min(meaningless, misleading) > unnamed - 0.04


def test_no_example_one_and_two_are_neighbours(rng):
    test, Y = clips(rng, 4, 20, strength=0.16)
    for each in (0, 1, 2):
        videos, labels = clips(rng, 4, each, strength=0.16)
        fitted = fitting.fit(
            RelaxedMIL(), videos, labels, np.arange(4 * each), ALL[:2], names=names(range(4))
        )
        assert np.mean(chosen(fitted, test) == Y) > 0.95
        assert np.isnan(fitted.held_out).all() == (each < 2)


def test_a_tag_with_only_a_name_is_found_beside_meaningless_ones(rng):
    videos, Y = clips(rng, 3, 6)
    fitted = fit(videos, np.column_stack([Y, np.full(18, np.nan)]), names=names([70, 71, 72, 3]))
    test, truth = clips(rng, 4, 10)
    assert np.mean(chosen(fitted, test) == truth) > 0.95


def test_each_tag_relies_on_the_track_that_shows_it(rng):
    def videos(count):
        subjects, (casts, claps) = np.arange(count) % 6, (rng.permutation(count) < count // 6 for _ in "ab")
        made = [clip(rng, s, cast=c, sound=int(a)) for s, c, a in zip(subjects, casts, claps, strict=True)]
        return made, np.column_stack([np.eye(6)[subjects], casts, claps])

    fitted = fit(*videos(36), ALL, names=names([*range(6), 70, 71]), select=True)
    test, truth = videos(180)
    assert average_precision_score(truth, scores(fitted, test), average=None).min() > 0.9
    assert (chosen(fitted, test) == truth).mean(axis=0).min() > 0.93
    leading = [max(fitted.reliance, key=lambda view: fitted.reliance[view][tag]) for tag in (6, 7)]
    assert [view.tracks for view in leading] == [("histogram",), ("sound",)]


def test_only_tracks_that_prove_themselves_are_kept(rng):
    assert kept(fit(*clips(rng, 4, 6, sound=0), ALL, names=names(range(4)), select=True)) == {"siglip2"}
    kinds = np.arange(24) % 3
    videos = [stranger(rng, sound=kind + 1) for kind in kinds]
    assert kept(fit(videos, np.eye(3)[kinds], ALL, names=names(range(3)), select=True)) == {"sound"}


def test_pictures_that_serve_are_kept_though_colour_and_sound_tell_the_examples_apart_better(rng):
    Y = np.arange(24) % 2
    videos = [clip(rng, y, strength=0.12, cast=y, sound=y + 1) for y in Y]
    assert "siglip2" in kept(fit(videos, np.eye(2)[Y], ALL, names=names(range(2)), select=True))


def test_silence_is_no_evidence(rng):
    Y = np.arange(24) % 2
    by_accident = fit([stranger(rng, sound=None if y else 0) for y in Y], Y, ["sound"])
    assert np.ptp(scores(by_accident, [stranger(rng), stranger(rng, sound=0)])) < 0.01
    applause = fit([stranger(rng, sound=y) for y in Y], Y, ["sound"])
    assert chosen(applause, [stranger(rng), stranger(rng, sound=1)]).ravel().tolist() == [False, True]


def test_a_sound_gets_the_time_of_its_window(rng):
    Y = np.arange(24) % 2
    fitted, video = fit([stranger(rng, sound=y) for y in Y], Y, ["sound"]), stranger(rng, sound=0)
    video["sound"].vectors[1, 3:6] += 5
    _, moments, probabilities = predict(fitted, video)
    assert moments.spans[probabilities[:, 0] > 0.5].tolist() == [[1.5, 2], [2, 3]]


@pytest.mark.parametrize("tags", [2, 5])
@pytest.mark.parametrize("named", [range(5), range(70, 75)])
def test_strangers_get_no_tag_though_every_example_had_one(rng, tags, named):
    fitted, (videos, Y) = fit(*clips(rng, tags, 5), names=names(named[:tags])), clips(rng, tags, 20)
    assert np.mean(chosen(fitted, videos) == Y) > 0.92
    assert chosen(fitted, [stranger(rng) for _ in range(50)]).any(axis=1).mean() < 0.1


def test_a_near_miss_is_doubted_where_training_showed_little_else(rng):
    fitted = fit(*clips(rng, 2, 8, strength=0.4), names=names(range(2)))
    near = [clip(rng, 0, rng.integers(10, 60), strength=np.array([0.22, 0.4])) for _ in range(30)]
    assert chosen(fitted, near).mean() < 0.05


@pytest.mark.parametrize("tags", [2, 5])
def test_named_tags_that_never_met_are_both_found_in_one_frame(rng, tags):
    found = chosen(fit(*clips(rng, tags, 5), names=names(range(tags))), [clip(rng, 0, 1) for _ in range(30)])
    assert np.mean((found == (np.arange(tags) < 2)).all(axis=1)) >= 0.75


def test_a_broader_tag_does_not_compete_with_its_members(rng):
    videos, Y = clips(rng, 5, 12, strength=0.12)
    fitted = fit(videos, np.column_stack([Y, Y[:, :2].any(axis=1)]))
    assert fitted.predictor.stack.rivals[0, 1:].tolist() == [True, True, True, True, False]
    assert chosen(fitted, [clip(rng, 0, strength=0.14) for _ in range(20)])[:, [0, 5]].mean() > 0.9


def test_unknown_labels_are_neither_examples_nor_counter_examples(rng):
    videos, Y = clips(rng, 3, 12)
    Y[:9, 0] = np.nan
    test, truth = clips(rng, 3, 10)
    assert np.mean(chosen(fit(videos, Y), test) == truth) > 0.95
    assert (
        scores(fit(videos, np.nan_to_num(Y)), test)[:10, 0].mean()
        < scores(fit(videos, Y), test)[:10, 0].mean() - 0.2
    )


def test_a_tag_confined_to_one_group_is_learned_but_not_claimed(rng):
    videos, Y = clips(rng, 4, 5)
    fitted = fit(videos, Y, groups=np.where(Y[:, 0], -1, np.arange(20)))
    assert chosen(fitted, [clip(rng, 0) for _ in range(20)])[:, 0].mean() > 0.8
    assert np.isnan(fitted.held_out[:5, 0]).all() and not np.isnan(fitted.held_out[:, 1:]).any()


def test_groups_that_allow_no_test_give_a_model_and_no_figures(rng):
    videos, Y = clips(rng, 3, 5)
    fitted, (test, truth) = fit(videos, Y, groups=Y.argmax(axis=1)), clips(rng, 3, 10)
    assert np.isnan(fitted.held_out).all()
    assert np.mean(chosen(fitted, test) == truth) > 0.95


def test_a_tag_with_no_counter_example_is_not_given_to_strangers(rng):
    fitted = fit(clips(rng, 1, 8)[0], np.ones(8), names=names([70]))
    assert chosen(fitted, [clip(rng, 0) for _ in range(20)]).mean() > 0.8
    assert chosen(fitted, [stranger(rng) for _ in range(20)]).mean() < 0.1


def test_tags_with_only_yes_answers_tell_each_other_apart(rng):
    videos, Y = clips(rng, 3, 6, strength=0.06)
    fitted = fit(videos, np.where(Y, 1, np.nan), names=names(range(3)))
    test, truth = clips(rng, 3, 20, strength=0.06)
    assert chosen(fitted, test)[truth == 0].mean() < 0.1 < 0.55 < chosen(fitted, test)[truth == 1].mean()


@pytest.mark.parametrize("scenes", [1, 4])
def test_held_out_probabilities_of_noise_are_guesses(rng, scenes):
    Y = rng.random((120, 12)) < 0.3
    videos = [joined([stranger(rng, keyframes=4 // scenes) for _ in range(scenes)]) for _ in Y]
    fitted = fit(videos, Y, names=names(range(70, 82)))
    assert roc_auc_score(Y, fitted.held_out) < 0.54
    assert abs(fitted.held_out.mean() - Y.mean()) < 0.04


def test_a_track_that_one_example_of_each_tag_has_proves_nothing(rng):
    videos = [stranger(rng, sound=0 if row % 6 == 0 else None) for row in range(48)]
    Y = np.eye(8).repeat(6, axis=0)
    assert roc_auc_score(Y[::6], fit(videos, Y, ["sound"]).held_out[::6]) < 0.7


def test_closeups_of_a_few_videos_do_not_cost_the_others_their_tags(rng):
    (videos, Y), (test, truth) = clips(rng, 4, 8), clips(rng, 4, 10)
    for row in (0, 1, 8, 9):
        videos[row]["closeups"] = videos[row]["siglip2"]
    fitted = fit(videos, Y, ["siglip2", "closeups"], names=names(range(4)))
    assert chosen(fitted, test)[truth == 1].mean() > 0.9


@pytest.mark.parametrize("telling", [True, False])
def test_the_tracks_of_small_subjects_are_kept_together_if_they_help(rng, telling):
    videos, Y = clips(rng, 3, 10, strength=0.03)
    for row in range(0, 30, 2):
        moves = rng.normal(0, 1, (3, 8)) + 3 * telling * np.resize(Y[row], 8)
        videos[row] |= tracks_of(closeups=videos[row]["siglip2"].vectors, trajectory=moves)
    fitted = fit(videos, Y, ["siglip2", "closeups", "trajectory"], names=names(range(3)), select=True)
    assert kept(fitted) == ({"siglip2", "closeups", "trajectory"} if telling else {"siglip2"})


@pytest.mark.parametrize(("name", "curved"), [("motion", False), ("trajectory", False), ("features", True)])
def test_only_a_users_own_features_get_a_curved_boundary(rng, name, curved):
    points = rng.standard_normal((120, 1, 2))
    Y = points.prod(axis=2) > 0
    fitted = fit([tracks_of(**{name: each}) for each in points], Y, [name])
    assert (roc_auc_score(Y, fitted.held_out) > 0.9) == curved


@pytest.mark.parametrize("seed", range(7))
def test_pictures_that_prove_nothing_are_not_traded_for_noise(seed):
    videos, Y = clips(np.random.default_rng(seed), 8, 2, strength=0, sound=0)
    assert "siglip2" in kept(fit(videos, Y, ALL, names=names(range(70, 78)), select=True))


def test_joined_clips_get_all_their_tags_at_the_right_moments(rng):
    fitted = fit(*clips(rng, 5, 5), names=names(range(5)))
    video, _, moments = predict(fitted, joined([clip(rng, 3), clip(rng, 0), clip(rng, 1)]))
    assert np.flatnonzero(video >= fitted.thresholds).tolist() == [0, 1, 3]
    assert moments.argmax(axis=1).tolist() == [3, 3, 3, 0, 0, 0, 1, 1, 1]
    assert (moments >= fitted.thresholds).sum() in (8, 9)


@pytest.mark.parametrize("length", [10, 200])
def test_one_clip_in_a_long_video_is_found_and_nothing_else(rng, length):
    fitted, shown = fit(*clips(rng, 5, 8), names=names(range(5))), np.arange(length) == 4
    video, _, moments = predict(fitted, joined([clip(rng, 2) if each else stranger(rng) for each in shown]))
    assert np.flatnonzero(video >= fitted.thresholds).tolist() == [2]
    assert np.mean((moments[:, 2] >= fitted.thresholds[2]) == shown.repeat(3)) > 0.98


def test_odds_do_not_grow_with_length_alone(rng):
    fitted = fit(*clips(rng, 5, 5, strength=0.1), names=names(range(5)))
    videos = [joined([stranger(rng), clip(rng, 1, strength=0.08)]) for _ in range(10)]
    repeated = [joined([video] * 10) for video in videos]
    np.testing.assert_allclose(scores(fitted, repeated), scores(fitted, videos), atol=0.03)


def test_training_on_videos_where_the_tag_is_a_tenth(rng):
    def videos(each):
        subjects = np.repeat(np.arange(3), each)
        return [joined([clip(rng, s), *(stranger(rng) for _ in range(9))]) for s in subjects], np.eye(3)[
            subjects
        ]

    fitted, (test, Y) = fit(*videos(10), names=names(range(70, 73))), videos(10)
    assert np.mean(chosen(fitted, test) == Y) > 0.95
    assert max(predict(fitted, v)[2][:, y.argmax()].argmax() for v, y in zip(test, Y, strict=True)) < 3


def test_a_subject_before_a_fixed_camera_is_not_averaged_away(rng):
    background = clip(rng, 20, keyframes=1)["siglip2"].vectors.astype(float)

    def video(visited):
        vectors = background + rng.normal(0, 0.012, (5, background.shape[1]))
        vectors[2, 0] += 0.3 * visited
        return tracks_of(siglip2=vectors)

    Y = np.arange(20) % 2
    fitted = fit([video(visited) for visited in Y], Y, ["siglip2"])
    probability, _, moments = predict(fitted, video(True))
    assert probability > 0.8 and predict(fitted, video(False))[0] < 0.2
    assert (moments[:, 0] >= fitted.thresholds).tolist() == [False, False, True, False, False]


def test_stacked_keyframes_score_as_each_would_alone(rng):
    fitted, video = fit(*clips(rng, 3, 4), names=names(range(3))), joined([clip(rng, 0), stranger(rng)])
    stacked = fitted.predictor.instances({name: track.vectors for name, track in video.items()})
    alone = [tracks_of(**{name: track.vectors[[row]] for name, track in video.items()}) for row in range(6)]
    np.testing.assert_allclose(stacked, scores(fitted, alone), atol=1e-4)
