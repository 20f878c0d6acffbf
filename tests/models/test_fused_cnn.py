import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bearingjax.models import registry
from bearingjax.models.arithmetic import Arithmetic
from bearingjax.models.compact import Compact
from bearingjax.models.fused_cnn import FusedCNN
from bearingjax.studies.transfer import VARIANTS
from bearingjax.training.optimizers import count_trainable, labels


def literal(params, windows):
    branches = []
    for sensor in range(windows.shape[1]):
        x = windows[:, sensor, :, None]
        for layer in (params["conv1"], params["conv2"]):
            x = jax.lax.conv_general_dilated(
                x, layer["kernel"][sensor], (1,), "VALID", dimension_numbers=("NWC", "WIO", "NWC")
            )
            x = nn.max_pool(nn.relu(x + layer["bias"][sensor]), (2,), (2,))
        branches.append(x.reshape(len(x), -1))
    x = nn.relu(
        jnp.concatenate(branches, 1) @ params["hidden"]["kernel"].T + params["hidden"]["bias"]
    )
    return x @ params["output"]["kernel"] + params["output"]["bias"]


def shapes(model):
    return jax.eval_shape(lambda: registry.initial_params(model, 0, 3, 10_000))


@pytest.mark.parametrize(
    ("variant", "trainable"),
    [("full", 47_981_011), ("model1", 47_962_003), ("model2", 47_980_627), ("model3", 47_962_003)],
)
def test_each_variant_trains_as_many_parameters_as_the_paper_s(variant, trainable):
    assert count_trainable(shapes(FusedCNN(3)), VARIANTS[variant].frozen) == trainable


def test_the_compact_network_has_under_one_per_cent_of_them_and_the_same_layers():
    params = shapes(Compact(3))
    assert count_trainable(params) < 479_810
    assert {
        name for name, each in labels(params, ("conv1",)).items() if each["kernel"] == "frozen"
    } == {"conv1_shape", "conv1_orders"}


@pytest.mark.parametrize(
    ("window", "sensors", "accelerated"),
    [
        (10, 1, False),
        (101, 2, False),
        (102, 3, False),
        (103, 1, False),
        (400, 3, False),
        (102, 3, True),
    ],
)
def test_outputs_and_gradients_are_those_of_the_literal_network(window, sensors, accelerated):
    rng, model = np.random.default_rng(window), FusedCNN(4, Arithmetic(accelerated=accelerated))
    windows, mix = rng.normal(size=(5, sensors, window)).astype("f"), rng.normal(size=(5, 4))
    template = jax.eval_shape(model.init, jax.random.key(0), windows)["params"]
    params = jax.tree.map(lambda leaf: rng.normal(0, 0.2, leaf.shape).astype("f"), template)

    def results(network):
        def loss(*inputs):
            return jnp.sum(network(*inputs) * mix)

        with jax.default_matmul_precision("highest"):
            return jax.tree.leaves(
                jax.jit(lambda *i: (network(*i), jax.grad(loss, (0, 1))(*i)))(params, windows)
            )

    for ours, theirs in zip(
        results(lambda p, x: model.apply({"params": p}, x)), results(literal), strict=True
    ):
        assert np.linalg.norm(ours - theirs) < 1e-5 * np.linalg.norm(theirs)


@pytest.mark.parametrize(
    ("shape", "accelerated"),
    [
        ((32, 3, 200), True),
        ((32, 3, 200), False),
        ((1, 1, 10), False),
        ((1, 3, 6000), False),
        ((3, 2, 1001), False),
        ((7, 1, 14), False),
    ],
)
def test_bfloat16_changes_outputs_little_and_gradients_keep_their_direction(shape, accelerated):
    windows = np.random.default_rng(0).normal(size=shape).astype("f")
    params = registry.initial_params(FusedCNN(3), 0, *shape[1:])

    def results(model):
        def loss(params):
            logits = model.apply({"params": params}, windows)
            return -nn.log_softmax(logits)[:, 0].mean(), logits

        return jax.jit(jax.grad(loss, has_aux=True))(params)

    def errors(ours, theirs):
        return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)

    gradients, logits = jax.tree.map(
        errors, *map(results, (FusedCNN(3, Arithmetic(True, accelerated)), FusedCNN(3)))
    )
    assert 0 < logits < 0.02
    assert max(jax.tree.leaves(gradients)) < 0.1


def test_initialisation_is_keras_s():
    params = registry.initial_params(FusedCNN(3), 0, 3, 256)
    fans = {"conv1": 3 + 96, "conv2": 96 + 192, "hidden": 3 * 62 * 64 + 100, "output": 103}
    for name, fan in fans.items():
        assert np.abs(params[name]["kernel"]).max() == pytest.approx(np.sqrt(6 / fan), 0.03)
        assert not params[name]["bias"].any()
