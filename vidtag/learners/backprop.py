"""Relaxed MIL with the paper's scorer: a small network for each tag, trained by backpropagation."""

from dataclasses import replace

import numpy as np

from vidtag.scoring.calibration import sigmoid
from vidtag.scoring.network import NetworkScorer, critical_counts

BATCH_BAGS = 32
BATCH_KEYFRAMES = 64  # a longer bag is sampled anew at each step
MIN_STEPS = 150
MIN_EPOCHS = 10
WARM_UP = 0.15  # share of the steps that use every keyframe, whatever α is
RATE = 0.03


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
    d, columns = bags[0].shape[1], Y.shape[1]
    parameters = [
        np.repeat(rng.standard_normal((d, units, 1), np.float32) * 0.3, columns, axis=2),
        np.zeros((units, columns), np.float32),
        np.repeat(rng.standard_normal((units, 1), np.float32) * 0.3, columns, axis=1),
        np.zeros(columns, np.float32),
    ]
    network = NetworkScorer(*parameters, alpha=alpha)
    warming = replace(network, alpha=np.ones(columns))
    decays = (decay * DECAY / len(bags), 0, decay * DECAY / len(bags), 0)
    moments = [(np.zeros_like(parameter), np.zeros_like(parameter)) for parameter in parameters]

    steps = max(MIN_STEPS, MIN_EPOCHS * len(bags) // BATCH_BAGS)
    for step in range(1, steps + 1):
        rows = rng.choice(len(bags), min(BATCH_BAGS, len(bags)), replace=False)
        batch = [_sample(bags[row], rng) for row in rows]
        gradients = gradients_of(warming if step < WARM_UP * steps else network, batch, Y[rows], squared)
        rate = RATE * min(1, 2 * (1 - step / steps)) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for parameter, gradient, pull, (first, second) in zip(
            parameters, gradients, decays, moments, strict=True
        ):
            gradient += pull * parameter
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient**2 - second)
            parameter -= rate * first / (np.sqrt(second) + 1e-8)
    return network


DECAY = 0.05


def _sample(bag: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return bag if len(bag) <= BATCH_KEYFRAMES else bag[rng.choice(len(bag), BATCH_KEYFRAMES, replace=False)]


def gradients_of(
    network: NetworkScorer, bags: list[np.ndarray], Y: np.ndarray, squared: bool
) -> list[np.ndarray]:
    """Gradients of the energy of section 4.2, averaged over each bag's critical keyframes and over bags."""
    frames = np.concatenate(bags)
    hidden, logits = network.forward(frames)
    sizes = np.array([len(bag) for bag in bags])
    owner = np.repeat(np.arange(len(bags)), sizes)
    order = np.argsort(owner[:, None] * (np.ptp(logits) + 1.0) - logits, axis=0)
    ranks = order.argsort(axis=0) - (np.cumsum(sizes) - sizes)[owner, None]
    counts = critical_counts(network.alpha, sizes[:, None])[owner]

    output = sigmoid(logits)
    slope = (output - Y[owner]) * (2 * output * (1 - output) if squared else 1)
    slope *= (ranks < counts) / (counts * len(bags))
    hidden_slope = (1 - hidden**2) * network.weights * slope[:, None]
    return [
        np.tensordot(frames, hidden_slope, (0, 0)),
        hidden_slope.sum(axis=0),
        np.einsum("nut,nt->ut", hidden, slope),
        slope.sum(axis=0),
    ]
