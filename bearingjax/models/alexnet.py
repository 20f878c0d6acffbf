"""BVLC's Caffe AlexNet, with its groups and local response normalisation."""

from pathlib import Path
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from bearingjax.errors import InputError
from bearingjax.models.arithmetic import Arithmetic
from bearingjax.models.convolution import convolve, in_pieces
from bearingjax.models.pooling import max_pool

_MEAN_BGR = (104.0, 117.0, 123.0)
# Filters, size, stride, padding, groups.
_CONVOLUTIONS = {
    "conv1": (96, 11, 4, 0, 1),
    "conv2": (256, 5, 1, 2, 2),
    "conv3": (384, 3, 1, 1, 1),
    "conv4": (384, 3, 1, 1, 2),
    "conv5": (256, 3, 1, 1, 2),
}


def _local_response(x: jax.Array) -> jax.Array:
    squares = jnp.pad(x**2, ((0, 0), (0, 0), (0, 0), (2, 2)))
    total = sum(squares[..., at : at + x.shape[-1]] for at in range(5))
    root = jax.lax.rsqrt(1 + 1e-4 / 5 * total)
    return x * jnp.sqrt(root**3)  # The power of -0.75, without a slow pow.


class Convolution(nn.Module):
    filters: int
    size: int
    stride: int
    pad: int
    groups: int
    arithmetic: Arithmetic

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        shape = (self.size, self.size, x.shape[-1] // self.groups, self.filters)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape)
        bias = self.param("bias", nn.initializers.zeros, (self.filters,))
        return convolve(x, kernel, self.stride, self.pad, self.arithmetic) + bias


class Dense(nn.Module):
    arithmetic: Arithmetic

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (x.shape[-1], 4096))
        return self.arithmetic.dense(x, kernel) + self.param("bias", nn.initializers.zeros, (4096,))


def _convolution(network: "AlexNet", name: str, x: jax.Array) -> jax.Array:
    return nn.relu(Convolution(*_CONVOLUTIONS[name], network.arithmetic, name=name)(x))


def _early(network: "AlexNet", images: jax.Array) -> jax.Array:
    x = images[..., ::-1].astype(jnp.float32) - jnp.array(_MEAN_BGR)
    for name in ("conv1", "conv2"):
        x = max_pool(_local_response(_convolution(network, name, x)), 0, network.arithmetic)
    return x


def _late(network: "AlexNet", x: jax.Array) -> jax.Array:
    for name in ("conv3", "conv4", "conv5"):
        x = _convolution(network, name, x)
    return max_pool(x, 0, network.arithmetic).transpose(0, 3, 1, 2).reshape(len(x), -1)


class AlexNet(nn.Module):
    """RGB images `[batch, 227, 227, 3]` in 0..255 to logits."""

    classes: int = 1000
    arithmetic: Arithmetic = Arithmetic()
    large_layers: ClassVar[tuple[str, ...]] = ("fc6", "fc7")
    inference_batch: ClassVar[int] = 128  # Each batch reads all of those layers.
    feature_layers: ClassVar[tuple[str, str]] = ("fc6", "fc7")

    def __call__(self, images: jax.Array, *, train: bool = False) -> jax.Array:
        return self.layers(images, train=train)["logits"]

    @nn.compact
    def layers(self, images: jax.Array, *, train: bool = False) -> dict[str, jax.Array]:
        """Both feature layers before their ReLU, the last layer's input, and the logits."""
        x, found = in_pieces(self, _early, _late, images), {}
        for name in self.feature_layers:
            found[name] = Dense(self.arithmetic, name=name)(x)
            x = nn.Dropout(0.5, deterministic=not train)(nn.relu(found[name]))
        return found | {"embedding": x, "logits": nn.Dense(self.classes, name="output")(x)}


def read_weights(path: Path) -> dict[str, Any]:
    """Parameters from the ONNX model zoo's graph, taken by node order and not by name."""
    import onnx

    graph = onnx.load(path, format="protobuf", load_external_data=False).graph
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    nodes = [node for node in graph.node if node.op_type in ("Conv", "Gemm")]
    names = [*_CONVOLUTIONS, "fc6", "fc7", "output"]
    if len(nodes) != len(names) or not all(i in tensors for n in nodes for i in n.input[1:]):
        raise InputError("it does not hold AlexNet's eight layers with their weights")
    params = {}
    for name, node in zip(names, nodes, strict=True):
        if any(tensors[each].external_data for each in node.input[1:]):
            raise InputError("it keeps its weights in other files")
        kernel, bias = (onnx.numpy_helper.to_array(tensors[each]) for each in node.input[1:])
        if node.op_type == "Conv":
            kernel = kernel.transpose(2, 3, 1, 0)
        elif any(each.name == "transB" and each.i for each in node.attribute):
            kernel = kernel.T
        params[name] = {"kernel": np.ascontiguousarray(kernel), "bias": bias}
    return params
