"""Measure how training time and memory grow, on synthetic bags of the M-C2B paper's size.

    python scripts/scale.py mc2b        M-C2B against one all-pairs product of its frames
    python scripts/scale.py growth      the default learner, and the same with ten times the videos

Times are CPU seconds on one thread, so that other work on the machine does not count. Memory is the peak of
the whole process, input included. The exit status is 1 if a limit is missed. Needs Linux or macOS.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from vidtag import learners
from vidtag.decision.folds import N_FOLDS, make_folds
from vidtag.measures import measures

VIDEOS, FRAMES, FEATURES, TAGS = 1385, 45, 384, 39


def synthetic(videos: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Tags from rare to common, each shifting a fifth of its videos' frames in a direction of its own."""
    rng = np.random.default_rng(0)
    directions = rng.standard_normal((TAGS, FEATURES), np.float32) / 3
    Y = rng.random((videos, TAGS)) < np.geomspace(0.02, 0.6, TAGS)
    shown = (tags & (rng.random((FRAMES, TAGS)) < 0.2) for tags in Y)
    return [rng.standard_normal((FRAMES, FEATURES), np.float32) + s @ directions for s in shown], Y


def all_pairs_seconds() -> float:
    frames = np.concatenate(synthetic(VIDEOS)[0])
    product = np.empty((1024, len(frames)), np.float32)
    with threadpool_limits(1):
        start = time.process_time()
        for first in range(0, len(frames), len(product)):
            rows = frames[first : first + len(product)]
            np.matmul(rows, frames.T, out=product[: len(rows)])
        return time.process_time() - start


def train(name: str, videos: int, decision: bool) -> tuple[float, float]:
    """Seconds and gigabytes. The held-out accuracy is printed too, to show that something was learned."""
    bags, Y = synthetic(videos + 200)
    with threadpool_limits(1):
        start = time.process_time()
        learner, labels, groups = learners.create(name), Y[:videos], np.arange(videos)
        if decision:
            learner.fit(bags[:videos], labels)
        else:
            scorer, _ = learner.cross_fit(
                bags[:videos], labels, groups, make_folds(labels, groups, N_FOLDS, 0)
            )
        seconds = time.process_time() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
        unseen = bags[videos:]
        scores = learner.predict_proba(unseen) if decision else [scorer.score(bag)[0] for bag in unseen]
    accuracy = measures(Y[videos:], np.array(scores), Y[videos:])["mAP"]
    print(f"{name}, {videos:,} videos: {seconds:.1f} s, {peak:.2f} GB, mAP {accuracy:.2f}", flush=True)
    return seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["mc2b", "growth"])
    parser.add_argument("--learner", choices=learners.NAMES, default="relaxed-mil", help="for growth")
    parser.add_argument("--decision", action="store_true", help="fit the decision model too")
    options = parser.parse_args()
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        if options.part == "mc2b":
            seconds, peak = fresh.submit(train, "mc2b", VIDEOS, options.decision).result()
            product = fresh.submit(all_pairs_seconds).result()
            print(f"All-pairs product: {product:.1f} s. Ratio {seconds / product:.2f} (limits: 4, and 2 GB)")
            passed = seconds <= 4 * product and peak < 2
        else:
            small, large = fresh.map(
                train, [options.learner] * 2, [VIDEOS, 10 * VIDEOS], [options.decision] * 2
            )
            growth = np.divide(large, small)
            print(f"Ten times the videos: {growth[0]:.1f}x the time, {growth[1]:.1f}x the memory (limit: 12)")
            passed = growth.max() <= 12
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
