"""One optimiser step of the full-size fused CNN."""

from typing import Any

import numpy as np

from experiments.benchmarks import harness
from experiments.benchmarks.harness import BATCH, CLASSES, SENSORS, WINDOW

TASKS = ("full", "frozen", "frozen, features kept")


def step_ms(
    model: Any, params: Any, examples: Any, settings: Any, method: str = "__call__"
) -> float:
    """Through the product's own epoch, gathering and transfers included."""
    from bearingjax.models import tiles
    from bearingjax.training import devices, loop, step

    state = tiles.cut(model, step.initial_state(devices.replicate(params), settings.rule))
    times = []
    for epoch in range(1, 5):
        state, row = loop.run_epoch(model, method, state, examples, settings, epoch)
        times.append(row["step_ms"])
    return float(np.median(times[1:]))


def ours() -> dict[str, float]:
    import jax

    from bearingjax.models import registry
    from bearingjax.training import devices, inference
    from bearingjax.training.examples import Arrays
    from bearingjax.training.loop import Settings
    from bearingjax.training.optimizers import Rule

    print(f"Device: {jax.devices()[0].device_kind}\n")
    model, count = (
        registry.build("fused_cnn", CLASSES),
        BATCH * (128 if devices.accelerated() else 16),
    )
    params = registry.initial_params(model, 0, SENSORS, WINDOW)
    examples = Arrays(
        (harness.noise(count, SENSORS, WINDOW),), harness.labels(count), resident=True
    )
    frozen = Settings(1, l2=0.01, learning_rate=1e-5, rule=Rule(frozen=("conv1", "conv2")))
    times = [
        step_ms(model, params, examples, Settings(1, l2=0.01, learning_rate=1e-5)),
        step_ms(model, params, examples, frozen),
        step_ms(model, params, inference.front_features(model, params, examples), frozen, "head"),
    ]
    return dict(zip(TASKS, times, strict=True))


def our_logits() -> tuple[dict, np.ndarray]:
    import jax

    from bearingjax.models import registry
    from bearingjax.models.fused_cnn import FusedCNN

    model = FusedCNN(CLASSES)
    params = registry.initial_params(model, 0, SENSORS, WINDOW)
    for layer in params.values():
        layer["bias"] = 0.1 * harness.noise(*layer["bias"].shape)
    with jax.default_matmul_precision("highest"):
        logits = jax.jit(model.apply)({"params": params}, harness.noise(4, SENSORS, WINDOW))
    return jax.device_get((params, logits))


def main(options: harness.Options) -> None:
    harness.race(
        "benchmarks.step.ours",
        {"Keras": "peers.keras_cnn.steps", "PyTorch": "peers.torch_cnn.steps"},
        options.rounds,
    )
    params, logits = harness.isolated("benchmarks.step.our_logits")
    if (theirs := harness.isolated("peers.keras_cnn.logits", params)) is not None:
        error = np.abs(logits - theirs).max() / np.abs(theirs).max()
        print(f"Logits differ from Keras's on copied weights by {error:.1e}, relative.")
        if not error < 1e-4:
            raise RuntimeError("The network does not agree with Keras.")
