"""ResNet-18, laid out as timm's."""

import functools
from pathlib import Path
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from bearingjax.models.arithmetic import Arithmetic
from bearingjax.models.convolution import convolve, in_pieces
from bearingjax.models.pooling import max_pool

_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class NormalisedConv(nn.Module):
    """A convolution and its batch norm, whose ImageNet statistics stay fixed in fine-tuning."""

    arithmetic: Arithmetic
    filters: int
    size: int
    stride: int = 1

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        shape = (self.size, self.size, x.shape[-1], self.filters)
        kernel = self.param("kernel", nn.initializers.he_normal(), shape)
        scale, var = (
            self.param(n, nn.initializers.ones, (self.filters,)) for n in ("scale", "var")
        )
        bias, mean = (
            self.param(n, nn.initializers.zeros, (self.filters,)) for n in ("bias", "mean")
        )
        gain = scale * jax.lax.rsqrt(var + 1e-5)
        y = convolve(x, kernel * gain, self.stride, self.size // 2, self.arithmetic)
        return y + (bias - mean * gain)


def _stage(network: "ResNet18", stage: int, x: jax.Array) -> jax.Array:
    convolution = functools.partial(NormalisedConv, network.arithmetic, 32 << stage)
    for block in range(2):
        name, stride = f"layer{stage}_{block}", 2 if stage > 1 and block == 0 else 1
        y = nn.relu(convolution(3, stride, name=f"{name}_conv1")(x))
        y = convolution(3, name=f"{name}_conv2")(y)
        if stride > 1:
            x = convolution(1, stride, name=f"{name}_downsample_0")(x)
        x = nn.relu(x + y)
    return x


def _early(network: "ResNet18", images: jax.Array) -> jax.Array:
    x = (images.astype(jnp.float32) / 255 - jnp.array(_MEAN)) / jnp.array(_STD)
    x = nn.relu(NormalisedConv(network.arithmetic, 64, 7, 2, name="conv1")(x))
    return _stage(network, 2, _stage(network, 1, max_pool(x, 1, network.arithmetic)))


def _late(network: "ResNet18", x: jax.Array) -> dict[str, jax.Array]:
    found = {}
    for stage in (3, 4):
        x = _stage(network, stage, x)
        found[f"layer{stage}"] = x.mean(2).reshape(len(x), -1)
    return found | {"embedding": x.mean((1, 2))}


class ResNet18(nn.Module):
    """RGB images `[batch, 227, 227, 3]` in 0..255 to logits."""

    classes: int = 1000
    arithmetic: Arithmetic = Arithmetic()
    feature_layers: ClassVar[tuple[str, str]] = ("layer3", "layer4")

    def __call__(self, images: jax.Array, *, train: bool = False) -> jax.Array:
        return self.layers(images)["logits"]

    @nn.compact
    def layers(self, images: jax.Array, *, train: bool = False) -> dict[str, jax.Array]:
        """Both feature layers, the last layer's input, and the logits.

        A feature layer is averaged along time only, since a row's height is its frequency.
        That leaves 3,840 and 4,096 features, much as AlexNet's fc6 and fc7 have.
        """
        found: dict[str, jax.Array] = in_pieces(self, _early, _late, images)
        return found | {"logits": nn.Dense(self.classes, name="output")(found["embedding"])}


def read_weights(path: Path) -> dict[str, Any]:
    """Parameters from a safetensors file with timm's or torchvision's names."""
    from safetensors.numpy import load_file

    tensors = load_file(path)
    params = {"output": {"kernel": tensors["fc.weight"].T, "bias": tensors["fc.bias"]}}
    fields = {"scale": "weight", "bias": "bias", "mean": "running_mean", "var": "running_var"}
    for key, kernel in tensors.items():
        if kernel.ndim == 4:
            layer = key.removesuffix(".weight")
            norm = layer.replace("conv", "bn").replace("downsample.0", "downsample.1")
            params[layer.replace(".", "_")] = {
                "kernel": np.ascontiguousarray(kernel.transpose(2, 3, 1, 0)),
                **{ours: tensors[f"{norm}.{theirs}"] for ours, theirs in fields.items()},
            }
    return params
