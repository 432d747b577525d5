"""SigLIP's two halves and DINOv2 as ONNX graphs, built from the published tensors."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from onnx import TensorProto

from vidtag.features.encoders.checkpoint import Checkpoint
from vidtag.features.encoders.graph import Graph
from vidtag.features.encoders.linear import Affine, Float32, Int8
from vidtag.features.encoders.merging import Patches
from vidtag.features.encoders.published import PUBLISHED, TEXT_TOKENS
from vidtag.features.encoders.transformer import EPSILON, HEAD, Layer, Transformer

# Merging in earlier layers, or more of it, costs accuracy.
MERGING_LAYERS = range(6, 10)
MERGED_SHARE = 0.22

DINOV2_GRID = 16  # patches a side: 224 pixels
DINOV2_MEAN, DINOV2_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def convert(name: str, files: Sequence[Path], folder: Path, exact: bool = False) -> None:
    """Write an encoder's graphs to `folder`; if `exact`, in float32 and without merging tokens.

    Raises ValueError for a model of another design.
    """
    tensors, width = Checkpoint(files[0]), PUBLISHED[name].width

    def start(part: str, gelu: str) -> Transformer:
        return Transformer((Float32 if exact else Int8)(Graph(folder / f"{part}.onnx")), width, gelu)

    if name == "dinov2":
        _dinov2(start("image", "Gelu"), tensors)
    else:
        _siglip_image(start("image", "FastGelu"), tensors, () if exact else MERGING_LAYERS)
        _siglip_text(start("text", "FastGelu"), tensors)
        _copy_tokenizer(files[1], folder)
    if unknown := tensors.unread - {PUBLISHED[name].marker, "logit_scale", "logit_bias"}:
        raise ValueError(f"unexpected tensor {min(unknown)}")


def _siglip_image(net: Transformer, tensors: Checkpoint, merging_layers: Sequence[int]) -> None:
    positions = tensors["vision_model.embeddings.position_embedding.weight"]
    projection = tensors.affine("vision_model.embeddings.patch_embedding")
    x, side = _embed_patches(net, projection, positions, mean=[0.5] * 3, spread=[0.5] * 3)
    patches = Patches(net.graph, len(positions))
    for number, module in enumerate(tensors.numbered("vision_model.encoder.layers")):
        layer = _siglip_layer(tensors, module)
        bias = patches.attention_bias(patches.count) if patches.count < len(positions) else ""
        x, keys = net.attend(x, layer, bias)
        if number in merging_layers:
            x = patches.merge(x, keys, MERGED_SHARE)
        x = net.mlp(x, layer.mlp_norm, layer.up, layer.down)
    x = _siglip_pool(net, tensors, x, patches)
    net.graph.save("picture", np.uint8, [side, side, 3], net.op("LpNormalization", x))


def _siglip_pool(net: Transformer, tensors: Checkpoint, x: str, patches: Patches) -> str:
    """Attention with one learned query. It is folded into the keys, and values are taken after pooling."""
    op, head, norm = net.op, "vision_model.head", tensors.affine("vision_model.post_layernorm")
    weights = tensors[f"{head}.attention.in_proj_weight"].reshape(3, net.width, net.width)
    biases = tensors[f"{head}.attention.in_proj_bias"].reshape(3, net.width)
    query, key, value = map(Affine, weights, biases)
    key, value = net.reading(norm, key), net.reading(norm, value)
    probe = (query.weight @ tensors[f"{head}.probe"].ravel() + query.bias) / math.sqrt(HEAD)
    directions = (probe[:, None] * key.weight).reshape(net.heads, HEAD, net.width).sum(axis=1)
    x = net.normalise(x)
    scores = op("Transpose", op("MatMul", x, directions.T), perm=[2, 0, 1])
    pooled = op("MatMul", op("Softmax", op("Add", scores, patches.attention_bias(1))), x)
    x = op("MatMul", pooled, value.weight.reshape(net.heads, HEAD, net.width).mT)
    x = op("Add", op("Reshape", x, [1, 1, net.width]), value.bias)
    x = net.linear.of_any(x, tensors.affine(f"{head}.attention.out_proj"))
    hidden = op("LayerNormalization", x, *tensors.affine(f"{head}.layernorm"), epsilon=EPSILON)
    hidden = op(net.gelu, net.linear.of_any(hidden, tensors.affine(f"{head}.mlp.fc1")))
    return op("Add", x, net.linear.of_gelu(hidden, tensors.affine(f"{head}.mlp.fc2")))


def _siglip_text(net: Transformer, tensors: Checkpoint) -> None:
    """Padding is not masked, and the result is read at the last position."""
    parts = np.array_split(tensors["text_model.embeddings.token_embedding.weight"], 16)
    parts = [net.rotate(part).astype(np.float16) for part in parts]
    x = net.op("Cast", net.op("Gather", np.concatenate(parts), "ids"), to=TensorProto.FLOAT)
    positions = tensors["text_model.embeddings.position_embedding.weight"].reshape(1, TEXT_TOKENS, net.width)
    x = net.op("Add", x, net.rotate(positions))
    modules = tensors.numbered("text_model.encoder.layers")
    x = net.one_token(x, (_siglip_layer(tensors, module) for module in modules), len(modules), place=-1)
    head = net.reading(tensors.affine("text_model.final_layer_norm"), tensors.affine("text_model.head"))
    (x,) = net.linear.of_normal(net.normalise(x), [head])
    net.graph.save("ids", np.int64, [TEXT_TOKENS], net.op("LpNormalization", x))


def _siglip_layer(tensors: Checkpoint, module: str) -> Layer:
    attention = [f"self_attn.{part}_proj" for part in ("q", "k", "v", "out")]
    parts = ["layer_norm1", *attention, "layer_norm2", "mlp.fc1", "mlp.fc2"]
    return Layer(*(tensors.affine(f"{module}.{part}") for part in parts))


def _copy_tokenizer(source: Path, folder: Path) -> None:
    from tokenizers import Tokenizer, models

    tokenizer = Tokenizer.from_file(source)
    if not isinstance(tokenizer.model, models.Unigram):  # SigLIP 2 has the same tensors, but pads otherwise
        raise ValueError(f"{source.name} is not SigLIP's")
    tokenizer.compile()
    tokenizer.save(folder / "tokenizer.json", pretty=False)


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
    net.graph.save("picture", np.uint8, [side, side, 3], net.op("LpNormalization", x))


def _dinov2_layer(tensors: Checkpoint, module: str) -> Layer:
    def scaled(part: Affine, scale: str) -> Affine:
        gain = tensors[f"{module}.{scale}.lambda1"]
        return Affine(part.weight * gain[:, None], part.bias * gain)

    attention = [f"attention.attention.{part}" for part in ("query", "key", "value")]
    parts = ["norm1", *attention, "attention.output.dense", "norm2", "mlp.fc1", "mlp.fc2"]
    layer = Layer(*(tensors.affine(f"{module}.{part}") for part in parts))
    return layer._replace(out=scaled(layer.out, "layer_scale1"), down=scaled(layer.down, "layer_scale2"))


def _embed_patches(
    net: Transformer,
    projection: Affine,
    positions: np.ndarray,
    mean: Sequence[float],
    spread: Sequence[float],
) -> tuple[str, int]:
    """Return the tokens of the uint8 input `picture`, and its side in pixels."""
    op, grid, patch = net.op, math.isqrt(len(positions)), projection.weight.shape[-1]
    weight = projection.weight.transpose(0, 2, 3, 1) / np.array(spread, np.float32)
    bias = projection.bias - (weight * np.array(mean, np.float32)).sum(axis=(1, 2, 3))
    rotated = net.writing(Affine(weight.reshape(net.width, -1) / 255, positions + bias))
    x = op("Transpose", op("Reshape", "picture", [grid, patch, grid, patch * 3]), perm=[0, 2, 1, 3])
    x = op("Cast", op("Reshape", x, [1, grid * grid, -1]), to=TensorProto.FLOAT)
    return Float32(net.graph).of_any(x, rotated), grid * patch
