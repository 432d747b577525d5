"""Each kind of encoder as ONNX graphs, built from its published tensors."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import EllipsisType

import cv2
import numpy as np
from onnx import TensorProto
from safetensors import safe_open

from vidtag.features.encoders import texts
from vidtag.features.encoders.graph import Graph
from vidtag.features.encoders.linear import Affine, BatchedInt8, Float32, Int8
from vidtag.features.encoders.published import Published
from vidtag.features.encoders.transformer import EPSILON, HEAD, Layer, Patches, Transformer

MERGING = {
    "siglip": dict.fromkeys(range(6, 10), 0.22),
    "siglip2": dict.fromkeys(range(6, 11), 0.12),
    "siglip2-large": dict.fromkeys(range(12, 23), 0.07),
}
"""The share of the tokens that each layer merges. Merging earlier, or more, costs accuracy."""
FIRST_LAYER = {"siglip2": Int8, "siglip2-large": Float32}
"""In SigLIP 2's first layer the faint channels count most, so it is not rotated. The large one's also
loses too much in int8."""

WHISPER_LAYERS = 2

DINOV2_GRID = 16  # patches a side: 224 pixels
DINOV2_MEAN, DINOV2_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Checkpoint:
    """Reads a safetensors file one tensor at a time, and notes which are left."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with safe_open(path, "numpy") as file:
            self.names = file.keys()
        self.unread = set(self.names)

    def __getitem__(self, name: str) -> np.ndarray:
        return self._read(name, ...)

    def in_parts(self, name: str, rows: int) -> Iterator[np.ndarray]:
        """Yield a large tensor `rows` at a time."""
        with safe_open(self.path, "numpy") as file:
            length = file.get_slice(name).get_shape()[0]
        for start in range(0, length, rows):
            yield self._read(name, slice(start, min(start + rows, length)))

    def _read(self, name: str, rows: slice | EllipsisType) -> np.ndarray:
        self.unread.discard(name)
        with safe_open(self.path, "numpy") as file:  # left open, it would keep all that was read in memory
            tensor = (file.get_tensor(name) if rows is ... else file.get_slice(name)[rows]).astype(
                np.float32, copy=False
            )
        if not np.isfinite(tensor).all():
            raise ValueError(f"{name} is not finite")
        return tensor

    def affine(self, module: str) -> Affine:
        return Affine(self[f"{module}.weight"], self[f"{module}.bias"])

    def numbered(self, stem: str) -> list[str]:
        """Return the modules `stem.0`, `stem.1`, ..."""
        numbers = {name.removeprefix(stem).split(".")[1] for name in self.names if name.startswith(stem)}
        return [f"{stem}.{number}" for number in range(len(numbers))]


def convert(published: Published, files: Sequence[Path], folder: Path, exact: bool = False) -> None:
    """Write an encoder's graphs to `folder`; if `exact`, in float32 and without merging tokens.

    Raises ValueError for a model of another design.
    """
    tensors = Checkpoint(files[0])

    def start(part: str, gelu: str, linear: type[Float32] = Int8) -> Transformer:
        graph = Graph(folder / f"{part}.onnx")
        return Transformer(Float32(graph) if exact else linear(graph), published.channels, gelu)

    merging = {} if exact else MERGING.get(published.architecture, {})
    match published.architecture:
        case "siglip":
            _siglip_image(start("image", "FastGelu"), tensors, merging, None)
            _siglip_text(start("text", "FastGelu"), tensors)
            texts.save_unigram(files[1], folder)
        case "siglip2" | "siglip2-large":
            first = Float32 if exact else FIRST_LAYER[published.architecture]
            _siglip_image(start("image", "FastGelu"), tensors, merging, first)
            _siglip2_text(start("texts", "FastGelu", BatchedInt8), tensors, folder)
            texts.save_bpe(files[1], folder)
        case "dinov2":
            _dinov2(start("image", "Gelu"), tensors)
        case "whisper":
            _whisper(start("sound", "Gelu", Float32), tensors)
    if unknown := [name for name in tensors.unread if not name.startswith(published.unused)]:
        raise ValueError(f"unexpected tensor {min(unknown)}")


def _siglip_image(
    net: Transformer, tensors: Checkpoint, merging: Mapping[int, float], plain_first: type[Float32] | None
) -> None:
    """With `plain_first`, the first layer is not rotated, and has that precision."""
    positions = tensors["vision_model.embeddings.position_embedding.weight"]
    projection = tensors.affine("vision_model.embeddings.patch_embedding")
    x, side = _embed_patches(net, projection, positions, [0.5] * 3, [0.5] * 3, rotated=not plain_first)
    patches = Patches(net.graph, len(positions))
    for number, module in enumerate(tensors.numbered("vision_model.encoder.layers")):
        layer = _siglip_layer(tensors, module)
        if plain_first and number == 0:
            x = Transformer(plain_first(net.graph), net.width, net.gelu).plain_layer(x, layer)
            x = net.op("MatMul", x, net.basis)
            continue
        bias = patches.attention_bias(patches.count) if patches.count < len(positions) else ""
        x, keys = net.attend(x, layer, bias)
        if number in merging:
            x = patches.merge(x, keys, merging[number])
        x = net.mlp(x, layer.mlp_norm, layer.up, layer.down)
    x = _siglip_pool(net, tensors, x, patches)
    net.graph.save(net.op("LpNormalization", x), picture=(np.uint8, [side, side, 3]))


def _siglip_pool(net: Transformer, tensors: Checkpoint, x: str, patches: Patches) -> str:
    """Attention with one learned query. It is folded into the keys, and values are taken after pooling."""
    op, head, norm = net.op, "vision_model.head", tensors.affine("vision_model.post_layernorm")
    weights = tensors[f"{head}.attention.in_proj_weight"].reshape(3, net.width, net.width)
    biases = tensors[f"{head}.attention.in_proj_bias"].reshape(3, net.width)
    query, key, value = map(Affine, weights, biases, strict=True)
    key, value = net.reading(norm, key), net.reading(norm, value)
    probe = (query.weight @ tensors[f"{head}.probe"].ravel() + query.bias) / math.sqrt(HEAD)
    directions = (probe[:, None] * key.weight).reshape(net.heads, HEAD, net.width).sum(axis=1)
    x = net.normalise(x)
    scores = op("Transpose", op("MatMul", x, directions.T), perm=[2, 0, 1])
    pooled = op("MatMul", op("Softmax", op("Add", scores, patches.attention_bias(1))), x)
    x = op("MatMul", pooled, value.weight.reshape(net.heads, HEAD, net.width).mT)
    x = op("Add", op("Reshape", x, [1, 1, net.width]), value.bias)
    x = net.linear.dynamic(x, tensors.affine(f"{head}.attention.out_proj"))
    hidden = op("LayerNormalization", x, *tensors.affine(f"{head}.layernorm"), epsilon=EPSILON)
    hidden = op(net.gelu, net.linear.dynamic(hidden, tensors.affine(f"{head}.mlp.fc1")))
    return op("Add", x, net.linear.after_gelu(hidden, tensors.affine(f"{head}.mlp.fc2")))


def _siglip_text(net: Transformer, tensors: Checkpoint) -> None:
    """The graph holds the word vectors, and takes the token ids of one text."""
    parts = np.array_split(tensors["text_model.embeddings.token_embedding.weight"], 16)
    parts = [net.rotate(part).astype(np.float16) for part in parts]
    x = net.op("Cast", net.op("Gather", np.concatenate(parts), "ids"), to=TensorProto.FLOAT)
    net.graph.save(_text_layers(net, tensors, x), ids=(np.int64, [texts.LENGTH]))


def _siglip2_text(net: Transformer, tensors: Checkpoint, folder: Path) -> None:
    """The word vectors go in a file of their own, and the graph takes those of several texts."""
    parts = tensors.in_parts("text_model.embeddings.token_embedding.weight", 8192)
    texts.save_word_vectors(map(net.rotate, parts), folder)
    net.graph.save(
        _text_layers(net, tensors, "words"), words=(np.float32, ["texts", texts.LENGTH, net.width])
    )


def _text_layers(net: Transformer, tensors: Checkpoint, words: str) -> str:
    """The result is read at the last position. The model computes in the padding, so none can be left out."""
    positions = tensors["text_model.embeddings.position_embedding.weight"].reshape(1, texts.LENGTH, net.width)
    x = net.op("Add", words, net.rotate(positions))
    modules = tensors.numbered("text_model.encoder.layers")
    x = net.one_token(x, (_siglip_layer(tensors, module) for module in modules), len(modules), place=-1)
    head = net.reading(tensors.affine("text_model.final_layer_norm"), tensors.affine("text_model.head"))
    (x,) = net.linear.static(net.normalise(x), [head])
    return net.op("LpNormalization", x)


def _siglip_layer(tensors: Checkpoint, module: str) -> Layer:
    attention = [f"self_attn.{part}_proj" for part in ("q", "k", "v", "out")]
    parts = ["layer_norm1", *attention, "layer_norm2", "mlp.fc1", "mlp.fc2"]
    return Layer(*(tensors.affine(f"{module}.{part}") for part in parts))


def _dinov2(net: Transformer, tensors: Checkpoint) -> None:
    """The result is the class token."""
    positions = tensors["embeddings.position_embeddings"][0]
    planes = positions[1:].T.reshape(net.width, math.isqrt(len(positions) - 1), -1)
    planes = [
        cv2.resize(plane, (DINOV2_GRID, DINOV2_GRID), interpolation=cv2.INTER_CUBIC) for plane in planes
    ]
    projection = tensors.affine("embeddings.patch_embeddings.projection")
    x, side = _embed_patches(
        net, projection, np.reshape(planes, (net.width, -1)).T, DINOV2_MEAN, DINOV2_SPREAD
    )
    x = net.op("Concat", net.rotate(tensors["embeddings.cls_token"] + positions[0]), x, axis=1)
    modules = tensors.numbered("encoder.layer")
    x = net.one_token(x, (_dinov2_layer(tensors, module) for module in modules), len(modules), place=0)
    x = net.op("LayerNormalization", net.unrotate(x), *tensors.affine("layernorm"), epsilon=EPSILON)
    net.graph.save(net.op("LpNormalization", x), picture=(np.uint8, [side, side, 3]))


def _dinov2_layer(tensors: Checkpoint, module: str) -> Layer:
    def scaled(part: Affine, scale: str) -> Affine:
        gain = tensors[f"{module}.{scale}.lambda1"]
        return Affine(part.weight * gain[:, None], part.bias * gain)

    attention = [f"attention.attention.{part}" for part in ("query", "key", "value")]
    parts = ["norm1", *attention, "attention.output.dense", "norm2", "mlp.fc1", "mlp.fc2"]
    layer = Layer(*(tensors.affine(f"{module}.{part}") for part in parts))
    return layer._replace(out=scaled(layer.out, "layer_scale1"), down=scaled(layer.down, "layer_scale2"))


def _whisper(net: Transformer, tensors: Checkpoint) -> None:
    """The result is (stages, steps, width): both convolutions, then each layer less the positions."""
    op, stem = net.op, "model.encoder"
    first = op("Gelu", op("Conv", "spectrogram", *tensors.affine(f"{stem}.conv1"), pads=[1, 1]))
    second = op("Gelu", op("Conv", first, *tensors.affine(f"{stem}.conv2"), pads=[1, 1], strides=[2]))
    every_other = op("Slice", first, [0], [1 << 30], [2], [2])
    stages = [op("Transpose", x, perm=[0, 2, 1]) for x in (every_other, second)]
    positions = op("Slice", tensors[f"{stem}.embed_positions.weight"], [0], op("Shape", second, start=2))
    x = op("Add", stages[-1], positions)
    for number in range(WHISPER_LAYERS):
        x = net.plain_layer(x, _whisper_layer(tensors, f"{stem}.layers.{number}"), epsilon=1e-5)
        stages.append(op("Sub", x, positions))
    net.graph.save(op("Concat", *stages, axis=0), spectrogram=(np.float32, [1, "bands", "frames"]))


def _whisper_layer(tensors: Checkpoint, module: str) -> Layer:
    key = tensors[f"{module}.self_attn.k_proj.weight"]  # has no bias
    attention = [f"self_attn.{part}_proj" for part in ("q", "v", "out")]
    parts = ["self_attn_layer_norm", *attention, "final_layer_norm", "fc1", "fc2"]
    norm, query, *rest = (tensors.affine(f"{module}.{part}") for part in parts)
    return Layer(norm, query, Affine(key, np.zeros(len(key), np.float32)), *rest)


def _embed_patches(
    net: Transformer,
    projection: Affine,
    positions: np.ndarray,
    mean: Sequence[float],
    spread: Sequence[float],
    rotated: bool = True,
) -> tuple[str, int]:
    """Return the tokens of the uint8 input `picture`, and its side in pixels."""
    op, grid, patch = net.op, math.isqrt(len(positions)), projection.weight.shape[-1]
    weight = projection.weight.transpose(0, 2, 3, 1) / np.array(spread, np.float32)
    bias = projection.bias - (weight * np.array(mean, np.float32)).sum(axis=(1, 2, 3))
    layer = Affine(weight.reshape(net.width, -1) / 255, positions + bias)
    x = op("Transpose", op("Reshape", "picture", [grid, patch, grid, patch * 3]), perm=[0, 2, 1, 3])
    x = op("Cast", op("Reshape", x, [1, grid * grid, -1]), to=TensorProto.FLOAT)
    return Float32(net.graph).dynamic(x, net.writing(layer) if rotated else layer), grid * patch
