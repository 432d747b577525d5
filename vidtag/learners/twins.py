"""Find clips of one scene that the user did not group.

Tested against each other they look easy. That flatters the figures and makes new scenes fall short.
"""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from sklearn.metrics.pairwise import cosine_distances

NEAR = 0.35  # twins are apart by less than this share of the median distance between videos
NEIGHBOURS = 4
BLOCK = 2000  # videos compared at once, which keeps time and memory linear


def join_twins(embeddings: np.ndarray, Y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Merge the groups of videos with the same tags and nearly the same mean embedding, nearest first.

    No group grows past half of a tag's examples, so that the tag can still be tested.
    """
    labels = np.column_stack([Y, ~Y.any(axis=1)])
    half = labels.sum(axis=0) / 2
    examples = np.zeros((groups.max() + 1, labels.shape[1]), np.int32)
    np.add.at(examples, groups, labels)
    related = DisjointSet(groups.tolist())
    for start in range(0, len(Y), BLOCK):
        for one, other in _near_pairs(embeddings[start : start + BLOCK]) + start:
            first, second = related[groups[one]], related[groups[other]]
            together = examples[first] + examples[second]
            if first != second and np.array_equal(Y[one], Y[other]) and (together <= half).all():
                related.merge(first, second)
                examples[related[first]] = together
    return np.array([related[group] for group in groups])


def _near_pairs(embeddings: np.ndarray) -> np.ndarray:
    distances = cosine_distances(embeddings)
    nearest = np.argsort(distances, axis=1, kind="stable")[:, : NEIGHBOURS + 1]
    pairs = np.column_stack([np.arange(len(nearest)).repeat(nearest.shape[1]), nearest.ravel()])
    apart = distances[tuple(pairs.T)]
    order = np.argsort(apart, kind="stable")
    return pairs[order][apart[order] < NEAR * np.median(distances)]
