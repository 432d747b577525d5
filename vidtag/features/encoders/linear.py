"""Linear layers in int8, and in float32 to check them against."""

from typing import NamedTuple

import numpy as np

from vidtag.features.encoders.graph import Graph, Input

NORMAL_LIMIT = 4.0  # standard deviations; rounding and clipping errors balance here
GELU_ZERO = 16  # of the 256 levels, those below zero
GELU_LEAST = -0.17  # no GELU gives less


class Affine(NamedTuple):
    """`x @ weight.T + bias`, or for a layer norm `x * weight + bias`."""

    weight: np.ndarray
    bias: np.ndarray


class Float32:
    """Each method adds a layer to the graph, for one kind of input."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def dynamic(self, x: str, layer: Affine) -> str:
        return self.graph.op("Add", self.graph.op("MatMul", x, layer.weight.T), layer.bias)

    def static(self, x: str, layers: list[Affine]) -> list[str]:
        return [self.dynamic(x, layer) for layer in layers]

    def per_token(self, x: str, layer: Affine) -> str:
        return self.dynamic(x, layer)

    def after_gelu(self, x: str, layer: Affine) -> str:
        return self.dynamic(x, layer)


class Int8(Float32):
    """No range reaches over more than one picture or text, so no result depends on its neighbours."""

    def dynamic(self, x: str, layer: Affine) -> str:
        """The range of `x` is measured on each call."""
        whole = self.graph.op("DynamicQuantizeLinear", x, outputs=3)
        return self._product(whole, f"{whole}.1", f"{whole}.2", layer.weight, layer.bias)

    def static(self, x: str, layers: list[Affine]) -> list[str]:
        """The values of `x` follow a standard normal distribution, so its range is known."""
        step, zero = np.float32(NORMAL_LIMIT / 127), np.uint8(128)
        whole = self.graph.op("QuantizeLinear", x, step, zero)
        return [self._product(whole, step, zero, *layer) for layer in layers]

    def per_token(self, x: str, layer: Affine) -> str:
        """The range of each token is measured."""
        return self._by_token(x, self.graph.op("Abs", x), 128, np.float32(1e-12), layer)

    def after_gelu(self, x: str, layer: Affine) -> str:
        """A few tokens are a hundred times larger than the rest, so each has a range of its own."""
        op, zero = self.graph.op, np.uint8(GELU_ZERO)
        steps = op("Div", op("ReduceMax", x, [-1]), np.float32(255 - GELU_ZERO))
        steps = op("Max", steps, np.float32(-GELU_LEAST / GELU_ZERO))
        row_steps = op("Reshape", steps, [-1])
        zeros = op("Expand", zero, op("Shape", row_steps))
        whole = op("QuantizeLinear", x, row_steps, zeros, axis=1)
        return op(
            "Add", op("Mul", self._product(whole, np.float32(1), zero, layer.weight), steps), layer.bias
        )

    def _by_token(self, x: str, sizes: str, zero: int, least_step: np.float32, layer: Affine) -> str:
        op, one = self.graph.op, np.float32(1)
        steps = op("Max", op("Div", op("ReduceMax", sizes, [-1]), np.float32(255 - zero)), least_step)
        whole = op("QuantizeLinear", op("Div", x, steps), one, np.uint8(zero))
        return op(
            "Add", op("Mul", self._product(whole, one, np.uint8(zero), layer.weight), steps), layer.bias
        )

    def _product(self, x: str, step: Input, zero: Input, weight: np.ndarray, *bias: np.ndarray) -> str:
        whole, steps = quantise(weight)
        return self.graph.op("MatMulIntegerToFloat", x, whole.T, step, steps, zero, "", *bias)


class BatchedInt8(Int8):
    """Takes several texts a call. Every token has a range of its own, so each text is still on its own."""

    def dynamic(self, x: str, layer: Affine) -> str:
        return self.per_token(x, layer)

    def after_gelu(self, x: str, layer: Affine) -> str:
        return self._by_token(x, x, GELU_ZERO, np.float32(-GELU_LEAST / GELU_ZERO), layer)


def quantise(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return int8 weights, and the step of each row.

    x86 processors without VNNI add the products of neighbouring weights in 16 bits, and saturate. Keeping
    each pair's sum within 128 rules that out for any input, at half a bit less cost than 7-bit weights.
    """
    pairs = weight[:, ::2] + weight[:, 1::2]
    steps = np.maximum(np.abs(weight).max(axis=1), np.abs(pairs).max(axis=1)).clip(1e-12) / 127
    return np.rint(weight / steps[:, None]).astype(np.int8), steps
