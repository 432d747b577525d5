"""Relaxed MIL with the paper's scorer: a small network for each tag, trained by backpropagation."""

from dataclasses import replace

import numpy as np

from vidtag.scoring.calibration import sigmoid
from vidtag.scoring.network import NetworkScorer, critical_counts

BATCH_BAGS = 32
BATCH_KEYFRAMES = 64  # a longer bag is sampled anew at each step
MIN_STEPS = 250
MIN_EPOCHS = 10
WARM_UP = 0.15  # share of the steps that use every keyframe, whatever α is
RATE = 0.1
DECAY = 0.06  # makes one `weight_decay` suit both the networks and the linear scorer


def train_network(
    bags: list[np.ndarray],
    Y: np.ndarray,
    alpha: np.ndarray,
    decay: float,
    *,
    units: int,
    squared: bool,
    seed: int,
) -> NetworkScorer:
    """Fit column j of Y with the critical fraction `alpha[j]`, by Adam on batches of bags."""
    rng = np.random.default_rng(seed)

    def start(spread: float, *shape: int) -> np.ndarray:
        return np.repeat(spread * rng.standard_normal((*shape, 1), np.float32), len(alpha), axis=-1)

    parameters = start(3, bags[0].shape[1], units), start(1, units), start(0.3, units), start(0)
    network = NetworkScorer(*parameters, alpha)
    warming = replace(network, alpha=np.ones(len(alpha)))
    pulls = (decay * DECAY / len(bags), 0) * 2  # weights decay, biases do not
    moments = [(np.zeros_like(parameter), np.zeros_like(parameter)) for parameter in parameters]
    share = (Y.sum(axis=0) + 0.5) / (len(Y) + 1)
    balance = 0.5 / np.where(Y, share, 1 - share)  # tagged and untagged videos weigh the same in all

    steps = max(MIN_STEPS, MIN_EPOCHS * len(bags) // BATCH_BAGS)
    for step in range(1, steps + 1):
        rows = rng.choice(len(bags), min(BATCH_BAGS, len(bags)), replace=False)
        batch = [_sample(bags[row], rng) for row in rows]
        current = warming if step < WARM_UP * steps else network
        slopes = gradients(current, batch, Y[rows], balance[rows] / len(rows), squared)
        rate = RATE * min(1, 2 * (1 - step / steps)) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for parameter, slope, pull, (first, second) in zip(parameters, slopes, pulls, moments, strict=True):
            slope += pull * parameter
            first += 0.1 * (slope - first)
            second += 0.01 * (slope**2 - second)
            parameter -= rate * first / (np.sqrt(second) + 1e-8)
    return network


def _sample(bag: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return bag if len(bag) <= BATCH_KEYFRAMES else bag[rng.choice(len(bag), BATCH_KEYFRAMES, replace=False)]


def gradients(
    network: NetworkScorer, bags: list[np.ndarray], Y: np.ndarray, weights: np.ndarray, squared: bool
) -> list[np.ndarray]:
    """Gradients of the energy of section 4.2: the sum of `weights` times each bag's mean critical loss."""
    frames = np.concatenate(bags)
    hidden, logits = network.forward(frames)
    sizes = np.array([len(bag) for bag in bags])
    owner = np.repeat(np.arange(len(bags)), sizes)
    order = np.argsort(owner[:, None] * (np.ptp(logits) + 1.0) - logits, axis=0)  # by bag, then best first
    ranks = order.argsort(axis=0) - (np.cumsum(sizes) - sizes)[owner, None]
    counts = critical_counts(network.alpha, sizes[:, None])[owner]

    output = sigmoid(logits)
    slope = (output - Y[owner]) * (2 * output * (1 - output) if squared else 1)
    slope *= (ranks < counts) * weights[owner] / counts
    hidden_slope = (1 - hidden**2) * network.weights * slope[:, None]
    return [
        np.tensordot(frames, hidden_slope, (0, 0)),
        hidden_slope.sum(axis=0),
        np.einsum("nut,nt->ut", hidden, slope),
        slope.sum(axis=0),
    ]
