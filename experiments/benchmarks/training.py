"""A whole Paderborn-size training: reading, compiling, validating and saving included."""

import dataclasses
import resource
import tempfile
import time

import numpy as np

import bearingjax
from bearingjax.data.recording import Catalogue, Recording, Waveform
from experiments.benchmarks import harness


def _noise(recording: Recording) -> Waveform:
    signals = np.random.default_rng(int(recording.file)).standard_normal((3, 256_000), np.float32)
    return Waveform(signals, 64_000.0, ("a", "b", "c"))


def noise_like_paderborn(recordings: int) -> Catalogue:
    """Noise costs as much to train on as any signal. Its scores mean nothing."""
    one = Recording("")
    rows = [
        dataclasses.replace(one, file=str(n), label=str(n % 29 % 3), bearing=str(n % 29))
        for n in range(recordings)
    ]
    return Catalogue("arrays", rows, _noise)


def train(recordings: int, overrides: dict) -> tuple[float, int]:
    """The seconds that the source model takes, and the process's peak memory in MB."""
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        bearingjax.run(
            bearingjax.load_config("tl", overrides), folder, data=noise_like_paderborn(recordings)
        )
    return time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def main(options: harness.Options) -> None:
    seconds, peak = harness.isolated(
        "benchmarks.training.train", 580, {"train.epochs": options.epochs}
    )
    harness.table(
        ["recordings", "epochs", "seconds", "peak MB"], [[580, options.epochs, seconds, peak]]
    )
