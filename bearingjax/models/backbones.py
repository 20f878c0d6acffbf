"""The ImageNet networks by `model.name`, and where their weights come from."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from bearingjax.errors import InputError
from bearingjax.models import alexnet, resnet


class Backbone(NamedTuple):
    network: type[alexnet.AlexNet] | type[resnet.ResNet18]
    read: Callable[[Path], dict[str, Any]]
    repository: str
    file: str
    sha256: str


BACKBONES = {
    "alexnet": Backbone(
        alexnet.AlexNet,
        alexnet.read_weights,
        "onnxmodelzoo/bvlcalexnet-12",
        "bvlcalexnet-12.onnx",
        "6b0da9510f27f234ee96a85dc3809dd210150fdefad87f6850f9788513216945",
    ),
    "resnet18": Backbone(
        resnet.ResNet18,
        resnet.read_weights,
        "timm/resnet18.a1_in1k",
        "model.safetensors",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
}


def load_weights(name: str, file: str | Path = "") -> tuple[dict[str, Any], str]:
    """ImageNet parameters from `file`, or else from the model hub, and the file's SHA-256."""
    backbone = BACKBONES[name]
    other = next(each for each in BACKBONES if each != name)
    ways_out = (
        f"Name a local copy of {backbone.file} with --config.model.weights=FILE, "
        f"or use the other backbone with --config.model.name={other}."
    )
    try:
        path = Path(file).expanduser() if file else _download(backbone)
        with path.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
        if not file and digest != backbone.sha256:
            raise InputError(f"{path} does not have the expected checksum")
        params = backbone.read(path)
        image = jax.ShapeDtypeStruct((1, 227, 227, 3), jnp.uint8)
        wanted = jax.eval_shape(backbone.network().init, jax.random.key(0), image)["params"]
        if jax.tree.map(jnp.shape, wanted) != jax.tree.map(lambda leaf: leaf.shape, params):
            raise InputError("its layers have other shapes than this network's")
    except Exception as error:  # The hub's client and both parsers raise kinds of their own.
        cause = str(error).strip().splitlines()[0].rstrip(".")[:240] if str(error) else repr(error)
        raise InputError(
            f"The ImageNet weights of {name} could not be had from {file or backbone.repository} "
            f"({cause}). {ways_out}"
        ) from error
    return params, digest


def _download(backbone: Backbone) -> Path:
    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(backbone.repository, backbone.file)
    if isinstance(cached, str):
        return Path(cached)
    return Path(huggingface_hub.hf_hub_download(backbone.repository, backbone.file))
