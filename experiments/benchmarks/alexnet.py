"""AlexNet's features and its fine-tuning step. Weights are random, which changes no timing."""

from typing import Any

from experiments.benchmarks import harness
from experiments.benchmarks.harness import BATCH, CLASSES
from experiments.benchmarks.step import step_ms

TASKS = (f"features of {BATCH} images", f"fine-tuning step, batch {BATCH}")


def network() -> tuple[Any, Any]:
    import jax

    from bearingjax.models.alexnet import AlexNet
    from bearingjax.models.arithmetic import Arithmetic

    model = AlexNet(CLASSES, Arithmetic.choose())
    return model, jax.jit(model.init)(jax.random.key(0), harness.images(1))["params"]


def ours() -> dict[str, float]:
    from bearingjax.training import inference
    from bearingjax.training.examples import Arrays
    from bearingjax.training.loop import Settings
    from bearingjax.training.optimizers import Rule

    model, params = network()
    batch = Arrays((harness.images(BATCH),), harness.labels(BATCH))
    weights = inference.prepared(model, params)
    features = harness.milliseconds(lambda: inference.outputs(model, weights, batch, "layers"))
    settings = Settings(1, learning_rate=1e-7, l2=5e-5, rule=Rule("sgd", output_boost=20.0))
    return dict(zip(TASKS, (features, step_ms(model, params, batch, settings)), strict=True))


def main(options: harness.Options) -> None:
    harness.race(
        "benchmarks.alexnet.ours", {"PyTorch": "peers.torch_alexnet.times"}, options.rounds
    )
