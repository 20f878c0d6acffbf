"""The full-size fused CNN's answers, from host windows to host logits."""

from experiments.benchmarks import harness
from experiments.benchmarks.harness import CLASSES, SENSORS, WINDOW

SIZES = (1, 256)


def ours(precision: str = "auto") -> dict[str, float]:
    from bearingjax.models import registry
    from bearingjax.training import inference
    from bearingjax.training.examples import Arrays

    model = registry.build("fused_cnn", CLASSES, precision)
    params = inference.prepared(model, registry.initial_params(model, 0, SENSORS, WINDOW))

    def timed(size: int) -> float:
        examples = Arrays((harness.noise(size, SENSORS, WINDOW),), harness.labels(size))
        return harness.milliseconds(lambda: inference.outputs(model, params, examples))

    return {f"batch {size}": timed(size) for size in SIZES}


def main(options: harness.Options) -> None:
    peers = {"Keras": "peers.keras_cnn.inference", "PyTorch": "peers.torch_cnn.inference"}
    harness.race("benchmarks.inference.ours", peers, options.rounds)
    single = harness.isolated("benchmarks.inference.ours", "float32")
    harness.table(["ms", "bearingjax in float32, as `predict` by default"], single.items())
