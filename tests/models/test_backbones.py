import functools

import huggingface_hub
import jax
import numpy as np
import onnxruntime
import pytest

from bearingjax import InputError
from bearingjax.models import backbones, convolution
from bearingjax.models.alexnet import AlexNet
from bearingjax.models.resnet import ResNet18
from bearingjax.training.optimizers import count_trainable
from tests.models import zoo

ROW, COLUMN = np.mgrid[:227, :227]
IMAGE = np.stack(
    [ROW * COLUMN // 40, 3 * ROW + COLUMN, 255 * ((ROW // 9 + COLUMN // 5) % 2)], -1
).astype(np.uint8)[None]


def layers(model, params):
    with jax.default_matmul_precision("highest"):
        return jax.jit(functools.partial(model.apply, method="layers"))({"params": params}, IMAGE)


@pytest.mark.parametrize(
    ("model", "count"),
    [(AlexNet(), 60_965_224), (AlexNet(2), 56_876_418), (ResNet18(), 11_689_512)],
)
def test_parameter_counts(model, count):
    assert count_trainable(jax.eval_shape(model.init, jax.random.key(0), IMAGE)["params"]) == count


def test_alexnet_and_its_loader_agree_with_onnxruntime(tmp_path):
    path = zoo.write_alexnet(tmp_path / "alexnet.onnx")
    found = layers(AlexNet(), backbones.load_weights("alexnet", path)[0])
    bgr = (IMAGE[..., ::-1] - np.array([104, 117, 123], "f")).transpose(0, 3, 1, 2)
    theirs = onnxruntime.InferenceSession(path).run(None, {"data_0": bgr})
    path.unlink()
    for name, expected in zip(("fc6", "fc7", "logits"), theirs, strict=True):
        assert np.abs(found[name] - expected).max() < 1e-4 * np.abs(expected).max()


@pytest.mark.parametrize(("size", "stride", "pad", "groups"), [(11, 4, 0, 1), (5, 1, 2, 2)])
def test_convolution_by_product_has_the_native_values_and_gradients(size, stride, pad, groups):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(2, 19, 19, 4)), rng.normal(0, 0.1, (size, size, 4 // groups, 6))

    def results(convolve):
        return jax.jit(
            jax.value_and_grad(lambda *i: jax.numpy.sin(convolve(*i, stride, pad)).sum(), (0, 1))
        )(*inputs)

    ours, native = (
        jax.tree.leaves(results(each)) for each in (convolution.convolve, convolution._native)
    )
    for one, other in zip(ours, native, strict=True):
        np.testing.assert_allclose(one, other, atol=2e-4)


def test_resnet_gives_timm_s_logits(resnet_weights):
    found = layers(ResNet18(), resnet_weights)
    # Every hundredth logit of timm's own resnet18.a1_in1k, in PyTorch, on IMAGE.
    expected = [
        -9.6223,
        -10.6751,
        -11.2338,
        -12.1799,
        -7.7472,
        -9.8822,
        -6.3255,
        -6.3763,
        -8.4374,
        -7.23,
    ]
    np.testing.assert_allclose(found["logits"][0, ::100], expected, atol=1e-3)
    assert (found["layer3"].size, found["layer4"].size) == (3840, 4096)


@pytest.mark.parametrize("cause", ["offline", "checksum", "no file", "another file"])
def test_missing_weights_name_both_ways_out(tmp_path, monkeypatch, cause):
    (tmp_path / "other").write_text("not weights")

    def download(*_):
        if cause == "offline":
            raise OSError("no connection")
        return tmp_path / "other"

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    file = {"no file": tmp_path / "absent", "another file": tmp_path / "other"}.get(cause, "")
    with pytest.raises(InputError, match="model.weights=FILE.*model.name=resnet18") as caught:
        backbones.load_weights("alexnet", file)
    assert ("checksum" in str(caught.value).partition("(")[2]) == (cause == "checksum")
