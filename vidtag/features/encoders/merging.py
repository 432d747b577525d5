"""Merge a picture's most alike tokens, so that later layers have fewer to work on.

This is the bipartite matching of Bolya et al., "Token Merging: Your ViT But Faster" (2023).
"""

import numpy as np
from onnx import TensorProto

from vidtag.features.encoders.graph import Graph, Input


class Patches:
    """How many tokens are left, and how many of the picture's patches each stands for."""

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
