"""What `cross_fit` promises for every learner: honest held-out scores, unknown labels and one scale."""

import json
from functools import cache

import made_up_bags as made_up
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold

from vidtag import scoring
from vidtag.errors import VidtagError
from vidtag.learners import KRM, MC2B, MIMLSVM, NAMES, SML, MiGraph, RelaxedMIL, create, mc2b, relaxed_mil
from vidtag.learners.cross_fitting import TrainingSet, choose
from vidtag.learners.preparation import fit_standardiser, thin_bags, within_budget
from vidtag.scoring import distances, storage

pytestmark = pytest.mark.filterwarnings("error")
every_learner = pytest.mark.parametrize("name", NAMES)

BAGS, Y = made_up.plain(0, videos=40)


def cross_fit(learner, bags=BAGS, Y=Y, folds=4, **options):
    """The scorer, the videos' held-out scores, and the instances'."""
    learner = create(learner) if isinstance(learner, str) else learner
    folds = list(KFold(folds).split(bags)) if folds else []
    scorer, held_out = learner.cross_fit(list(bags), Y, np.arange(len(bags)), folds, **options)
    return scorer, np.array([video for video, _ in held_out]), [instances for _, instances in held_out]


usual = cache(cross_fit)


@every_learner
def test_held_out_scores_of_noise_are_at_chance(name):
    """Each fold has half of a tag's examples, so that only a leak can move the mean."""
    rng, tags = np.random.default_rng(0), 400 if name in ("relaxed-mil", "krm", "kde") else 25
    halves = np.tile(np.arange(12.0)[:, None] % 2, (3, 1, tags))
    noise = rng.standard_normal((36, 2, 8))
    labels = rng.permuted(halves, axis=1).reshape(36, -1)
    area = roc_auc_score(labels.ravel(), cross_fit(name, noise, labels, folds=3)[1].ravel())
    assert area == pytest.approx(0.5, abs=0.3 / np.sqrt(tags))


@pytest.mark.parametrize(("name", "folds"), [*((name, 4) for name in NAMES), ("relaxed-mil", 8)])
def test_no_label_of_a_fold_reaches_its_scores_even_through_the_settings(name, folds):
    bags, labels = made_up.plain(1, videos=32, signal=0.5)
    first = len(bags) // folds
    flipped = np.vstack([1 - labels[:first], labels[first:]])
    before, after = (cross_fit(name, bags, each, folds)[1] for each in (labels, flipped))
    np.testing.assert_allclose(after[:first], before[:first], atol=1e-4)
    assert not np.allclose(after[first:], before[first:], atol=1e-2)


@every_learner
def test_held_out_scores_are_on_the_final_scorers_scale(name):
    scorer, videos, instances = usual(name)
    bags, labels = made_up.plain(1, videos=200)
    new = np.array([scorer.score(bag)[0] for bag in bags])
    gap = new[labels == 1].mean() - new[labels == 0].mean()
    for label in (0, 1):
        assert videos[label == Y].mean() == pytest.approx(new[labels == label].mean(), abs=gap / 4)
    assert [each.shape for each in instances] == [(len(bag), 3) for bag in BAGS]
    alone = [row for row, bag in enumerate(BAGS) if len(bag) == 1]
    np.testing.assert_allclose(videos[alone], [instances[row][0] for row in alone], atol=2e-3)


@every_learner
def test_an_instance_scores_as_a_video_of_its_own_wherever_it_is(name, monkeypatch):
    scorer, stacked = usual(name)[0], np.concatenate(made_up.plain(1, videos=40)[0])
    monkeypatch.setattr(distances, "PIECE", 1)
    np.testing.assert_allclose(
        scorer.instances(stacked), [scorer.score(x[None])[0] for x in stacked], atol=3e-3
    )
    np.testing.assert_array_equal(scorer.instances(stacked), scorer.score(stacked)[1])


@every_learner
def test_a_scorer_survives_storage_and_a_wild_frame(name):
    description, arrays = storage.flatten(usual(name)[0], scoring.CLASSES)
    restored = storage.restore(json.loads(json.dumps(description)), arrays, scoring.CLASSES)
    np.testing.assert_equal(restored.score(BAGS[0]), usual(name)[0].score(BAGS[0]))
    assert all(np.isfinite(scores).all() for scores in restored.score(np.full((2, 8), 1e30)))


@every_learner
def test_unknown_is_neither_an_example_nor_a_counter_example(name):
    new = np.concatenate(made_up.plain(1)[0])

    def with_copies(labels):
        """Copies of the videos are added, with these labels for the first two tags."""
        copies = np.column_stack([np.full((40, 2), labels), Y[:, 2]])
        return cross_fit(name, BAGS * 2, np.vstack([Y, copies]), folds=0)[0].instances(new)[:, :2]

    alone = cross_fit(name, folds=0)[0].instances(new)[:, :2]
    unknown, no, yes = (np.abs(with_copies(label) - alone).mean() for label in (np.nan, 0, 1))
    assert unknown < 0.8 * min(no, yes)


@every_learner
def test_a_tag_that_cannot_be_learned_scores_zero_and_has_no_held_out_score(name):
    labels = np.column_stack(
        [Y[:, 0], np.zeros(40), np.where(Y[:, 0], 1, np.nan), np.full(40, np.nan), np.eye(40)[0]]
    )
    scorer, videos, instances = cross_fit(name, Y=labels)
    assert not np.vstack(scorer.score(BAGS[3]))[:, 1:4].any()
    assert np.isnan(videos[:, 1:4]).all() and np.isfinite(videos[:, 0]).all()
    assert np.isnan(videos[:, 4]).tolist() == [True] * 10 + [False] * 30
    assert np.isnan(instances[0][:, 1:]).all()


@every_learner
@pytest.mark.parametrize("embedding", [False, True])
def test_identical_videos_teach_nothing(name, embedding):
    scorer = cross_fit(name, np.ones((6, 2, 3)), np.eye(2)[[0, 1] * 3], folds=3, embedding=embedding)[0]
    assert not scorer.instances(np.array([[1.0, 1, 1], [5, 0, 5]])).any()


def test_each_tag_gets_its_own_alpha_and_all_stay_on_the_scale_of_the_labels():
    rng = np.random.default_rng(0)
    labels, bags = (rng.random((200, 2)) < 0.4) * 1.0, rng.standard_normal((200, 20, 6))
    bags[:, :, 0] += 0.5 * labels[:, :1]
    bags[:, 0, 1] += 6 * labels[:, 1]
    scorer, videos, _ = cross_fit("relaxed-mil", bags, labels, embedding=True)
    assert scorer.scorer.alpha[0] >= 0.5 and scorer.scorer.alpha[1] == 0.1
    np.testing.assert_allclose(videos.mean(axis=0), labels.mean(axis=0), atol=0.02)


@pytest.mark.parametrize(
    ("units", "known", "curved"),
    [(None, {}, True), (0, {}, False), (None, {"embedding": True}, False), (None, {"linear": True}, False)],
)
def test_few_columns_of_an_unknown_kind_get_a_curved_boundary(units, known, curved):
    points = np.random.default_rng(0).standard_normal((120, 1, 2))
    labels = (points.prod(axis=2) > 0) * 1.0
    held_out = cross_fit(RelaxedMIL(1, units), points, labels, **known)[1]
    assert (roc_auc_score(labels, held_out) > 0.9) == curved


@pytest.mark.parametrize("sampled", [False, True])
def test_a_few_long_videos_teach_a_tag_that_shows_in_a_tenth_of_each(sampled, monkeypatch):
    """The rest of a video is nine scenes of its own, which a regression on all frames takes for the tag."""
    monkeypatch.setattr(relaxed_mil, "MATCHED_VIDEOS", 12 if sampled else 400)
    rng = np.random.default_rng(0)
    labels, bags = np.arange(216.0)[:, None] % 2, rng.standard_normal((216, 10, 200))
    bags[:, 0, 0] += 8 * labels[:, 0]
    scorer = cross_fit("relaxed-mil", bags[:16], labels[:16], embedding=True)[0]
    assert roc_auc_score(labels[16:], [scorer.score(bag)[0] for bag in bags[16:]]) > 0.95


def test_a_model_of_many_columns_holds_no_training_instance():
    bags = np.random.default_rng(0).standard_normal((40, 2, 384))
    arrays = storage.flatten(cross_fit("relaxed-mil", bags)[0], scoring.CLASSES)[1]
    assert sum(array.size for array in arrays.values()) < 7 * 384


def test_a_tag_with_few_examples_follows_the_others_and_one_with_many_does_not():
    rng = np.random.default_rng(0)
    labels = (np.arange(400)[:, None] < [200, 200, 200, 200, 2]) * 1.0
    gaps = np.array([[1, 1, 1, 2, 2], [5, 5, 5, 1, 1]])
    scores = (rng.standard_normal((400, 1, 5)) + gaps * labels[:, None]) * [[1], [7]] + [[0], [9]]
    choice = choose(scores, labels)
    assert choice.settings.tolist() == [1, 1, 1, 0, 1]
    mapped = scores[:, choice.settings, range(5)] * choice.gain + choice.offset
    np.testing.assert_allclose([mapped.mean(0), mapped.std(0)], [scores[:, 0].mean(0), scores[:, 0].std(0)])


def test_an_embedding_is_scaled_as_a_whole_and_other_columns_each():
    bags = list(np.random.default_rng(0).uniform(5, [6, 8, 5], (50, 4, 3)))
    whole, each = (
        fit_standardiser(bags, kind).apply(np.concatenate(bags)).var(axis=0) for kind in (True, False)
    )
    np.testing.assert_allclose([whole, each], [[0.1, 0.9, 0], [0.5, 0.5, 0]], atol=0.02)


@given(st.lists(st.integers(1, 50), min_size=1, max_size=12), st.integers(1, 300))
def test_thinning_spends_the_budget_on_the_shortest_bags_first(sizes, budget):
    thinned = thin_bags([np.arange(size) for size in sizes], budget, np.random.default_rng(0))
    most = max(m for m in range(1, 51) if m == 1 or np.minimum(sizes, m).sum() <= budget)
    assert [len(set(bag)) for bag in thinned] == np.minimum(sizes, most).tolist()


def test_a_sample_keeps_rare_tags_and_says_that_it_is_one(caplog):
    bags, labels = made_up.plain(0, videos=600)
    labels[:, 1] = np.arange(600) < 3
    with caplog.at_level("INFO"):
        kept, sample = within_budget(TrainingSet(bags, labels, np.arange(600)), 120, 200, seed=0)
    assert (len(kept), sample.Y[:, 1].sum()) == (120, 3)
    assert sample.sizes.sum() <= 200
    assert "120 of 600 videos" in caplog.text


def test_a_bag_in_the_sample_is_scored_whole_and_one_outside_it_not_at_all(monkeypatch):
    monkeypatch.setattr(MIMLSVM, "budget", (30, 60))
    _, videos, instances = cross_fit("mimlsvm+")
    scored = np.isfinite(videos).all(axis=1)
    assert scored.sum() == 30 and roc_auc_score(Y[scored], videos[scored]) > 0.8
    assert list(map(len, instances)) == list(map(len, BAGS))


def test_mc2b_samples_its_edges_past_their_limit_and_links_no_group_to_itself(monkeypatch):
    monkeypatch.setattr(mc2b, "MAX_EDGES", 100)
    frames, groups = np.random.default_rng(0).standard_normal((60, 3)), np.arange(60) // 12
    edges = mc2b.link(
        frames, np.arange(0, 61, 3), groups, np.arange(60), np.arange(20), np.random.default_rng(0)
    )
    assert 50 < len(edges) <= 100
    assert (groups[edges.sources] != groups[edges.targets]).all()


def test_mc2b_learns_no_metric_for_a_tag_whose_folds_could_not():
    labels = np.column_stack([Y[:, 0], np.arange(40) < 2])
    learned, plain = cross_fit("mc2b", Y=labels, folds=0)[0].scorer.metrics
    assert learned.shape[1] < 8
    np.testing.assert_array_equal(plain, np.eye(8))


@pytest.mark.parametrize("solver", ["eigen", "algorithm1", "proximal"])
def test_a_learned_metric_ignores_loud_noise_that_misleads_c2b(solver):
    bags, labels = made_up.plain(0, videos=90, signal=0)
    bags = [
        (bag + 1.7 * np.r_[tags, [0] * 5]) * np.repeat([1, 20], [6, 2])
        for bag, tags in zip(bags, labels, strict=True)
    ]
    learned, plain = (
        roc_auc_score(labels, cross_fit(MC2B(each), bags, labels, 3, embedding=True)[1])
        for each in (solver, None)
    )
    assert learned > plain + 0.01


@pytest.mark.parametrize(
    ("kind", "setting"),
    [
        (RelaxedMIL, {"alpha": 1.5}),
        (RelaxedMIL, {"alpha": "all"}),
        (RelaxedMIL, {"hidden_units": -1}),
        (RelaxedMIL, {"loss": "log"}),
        (RelaxedMIL, {"weight_decay": 0}),
        (RelaxedMIL, {"random_state": -1}),
        (MC2B, {"solver": "newton"}),
        (MC2B, {"dimensions": 1.5}),
        (MC2B, {"rank": 0}),
        (KRM, {"alpha": 0}),
        (MiGraph, {"C": -1}),
        (SML, {"neighbours": 0}),
    ],
)
def test_a_bad_setting_is_quoted(kind, setting):
    with pytest.raises(VidtagError, match=f"is {next(iter(setting.values()))!r}"):
        kind(**setting).fit(BAGS, Y)


def test_an_unknown_learner_is_refused_with_the_choices():
    with pytest.raises(VidtagError, match=r"'forest'.*relaxed-mil"):
        create("forest")
