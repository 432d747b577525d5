"""The transformer layers that all the encoders share, in a form that survives int8.

A few channels of a trained transformer are far larger than the others, which leaves the rest with few of
int8's levels. So tokens are kept centred and turned by a random rotation, which spreads every channel over
all of them (the idea of QuaRot, Ashkboos et al. 2024). The rotation and the layer norms' gains are multiplied
into the weights: the function stays the same, and running it costs nothing more.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from vidtag.features.encoders.graph import Graph, Input
from vidtag.features.encoders.linear import Affine, Float32

HEAD = 64  # channels of one attention head
EPSILON = 1e-6


class Layer(NamedTuple):
    attention_norm: Affine
    query: Affine
    key: Affine
    value: Affine
    out: Affine
    mlp_norm: Affine
    up: Affine
    down: Affine


class Transformer:
    """Adds layers to a graph. Tokens have the shape (batch, count, width) and are rotated."""

    def __init__(self, linear: Float32, width: int, gelu: str) -> None:
        self.linear = linear
        self.graph = linear.graph
        self.op = linear.graph.op
        self.width = width
        self.heads = width // HEAD
        self.gelu = gelu
        self.basis = _rotation(width) - _rotation(width).mean(axis=0)

    def rotate(self, tokens: np.ndarray) -> np.ndarray:
        """Return `tokens` centred and rotated."""
        return tokens @ self.basis

    def writing(self, layer: Affine) -> Affine:
        """Return `layer` with a rotated output."""
        return Affine(self.rotate(layer.weight.T).T, self.rotate(layer.bias))

    def reading(self, norm: Affine, layer: Affine) -> Affine:
        """Return what applies `norm` and then `layer` to the result of `normalise`."""
        return Affine(self.rotate(layer.weight * norm.weight), layer.bias + layer.weight @ norm.bias)

    def normalise(self, x: str) -> str:
        """Scale each token to a mean square of 1, which for centred tokens is a layer norm."""
        return self.op("SimplifiedLayerNormalization", x, np.ones(self.width, np.float32), epsilon=EPSILON)

    def attend(self, x: str, layer: Layer, bias: str = "", only: int | None = None) -> tuple[str, str]:
        """Add a layer's first half. Return its tokens, or `only` the one at that place, and its keys."""
        value, out = _rotate_heads(layer.value, layer.out)
        projections = [self.reading(layer.attention_norm, part) for part in (layer.query, layer.key, value)]
        queries, keys, values = self.linear.static(self.normalise(x), projections)
        if only is not None:
            x, queries = (self.op("Gather", tokens, [only], axis=1) for tokens in (x, queries))
        mixed = self.op("MultiHeadAttention", queries, keys, values, "", "", bias, num_heads=self.heads)
        return self.op("Add", x, self.linear.dynamic(mixed, self.writing(out))), keys

    def mlp(self, x: str, norm: Affine, up: Affine, down: Affine) -> str:
        """Add a layer's second half."""
        (hidden,) = self.linear.static(self.normalise(x), [self.reading(norm, up)])
        return self.op("Add", x, self.linear.after_gelu(self.op(self.gelu, hidden), self.writing(down)))

    def plain_layer(self, x: str, layer: Layer, epsilon: float = EPSILON) -> str:
        """Add a layer as it is published, for tokens that are not rotated."""
        op, linear = self.op, self.linear.per_token
        normal = op("LayerNormalization", x, *layer.attention_norm, epsilon=epsilon)
        parts = (linear(normal, part) for part in (layer.query, layer.key, layer.value))
        x = op("Add", x, linear(op("MultiHeadAttention", *parts, num_heads=self.heads), layer.out))
        hidden = linear(op("LayerNormalization", x, *layer.mlp_norm, epsilon=epsilon), layer.up)
        return op("Add", x, self.linear.after_gelu(op(self.gelu, hidden), layer.down))

    def one_token(self, x: str, layers: Iterable[Layer], depth: int, place: int) -> str:
        """Add `depth` layers and return the token at `place`; the last layer computes no other."""
        for number, layer in enumerate(layers, 1):
            x, _ = self.attend(x, layer, only=place if number == depth else None)
            x = self.mlp(x, layer.mlp_norm, layer.up, layer.down)
        return x

    def unrotate(self, x: str) -> str:
        """Return tokens in the model's own channels, still centred."""
        return self.op("MatMul", x, self.basis.T)


class Patches:
    """How many tokens are left, and how many of the picture's patches each stands for.

    Merging the most alike tokens leaves later layers fewer to work on. This is the bipartite matching of
    Bolya et al., "Token Merging: Your ViT But Faster" (2023).
    """

    def __init__(self, graph: Graph, count: int) -> None:
        self.op = graph.op
        self.count = count
        self.sizes: Input = np.ones((1, count), np.float32)

    def attention_bias(self, queries: int) -> str:
        """Return what makes a token draw as much attention as its patches would have, had they been equal."""
        return self.op("Expand", self.op("Log", self.sizes), [1, 1, queries, self.count])

    def merge(self, x: str, keys: str, share: float) -> str:
        """Return `x` with `share` fewer tokens: the even ones most like an odd one are averaged into it."""
        op, places = self.op, np.arange(self.count)
        even, odd, merged = places[::2], places[1::2], int(share * self.count)
        keys = op("LpNormalization", op("Squeeze", keys, [0]))
        likeness = op("Gemm", op("Gather", keys, even), op("Gather", keys, odd), transB=1)
        partners = op("Gather", odd, op("ArgMax", likeness, axis=1, keepdims=0))
        order = op("TopK", op("ReduceMax", likeness, [1], keepdims=0), [len(even)], outputs=2) + ".1"
        leaving, staying = op("Slice", order, [0], [merged]), op("Slice", order, [merged], [len(even)])
        homes = op("ScatterElements", places, op("Gather", even, leaving), op("Gather", partners, leaving))
        kept = op("Unsqueeze", op("Concat", op("Gather", even, staying), odd, axis=0), [1])
        # A product, because adding by scatter depends on the order in which threads finish.
        members = op("Mul", op("Cast", op("Equal", kept, homes), to=TensorProto.FLOAT), self.sizes)
        sizes = op("ReduceSum", members, [1])
        self.count, self.sizes = self.count - merged, op("Transpose", sizes)
        return op("MatMul", op("Div", members, sizes), x)


def _rotate_heads(value: Affine, out: Affine) -> tuple[Affine, Affine]:
    """Rotate the values within each head, and turn them back in the layer that reads them."""

    def rotate(rows: np.ndarray) -> np.ndarray:
        return (rows.reshape(-1, HEAD) @ _rotation(HEAD)).reshape(rows.shape)

    return Affine(rotate(value.weight.T).T, rotate(value.bias)), Affine(rotate(out.weight), out.bias)


@cache
def _rotation(size: int) -> np.ndarray:
    return np.linalg.qr(np.random.default_rng(0).standard_normal((size, size))).Q.astype(np.float32)
