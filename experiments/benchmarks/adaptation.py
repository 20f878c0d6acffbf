"""A change of speed on real rigs, beside WDCNN and MiniRocket on the same windows."""

import csv
import tempfile
import time
from pathlib import Path

import numpy as np

import bearingjax
from bearingjax.data import dataset, splits
from bearingjax.studies.adapt import STRIDES_A_WINDOW, WINDOW_SECONDS
from experiments.benchmarks import harness

SPEEDS = {"hit": ("1200rpm", "600rpm"), "uestc": ("1400rpm", "800rpm")}
SEEDS = 3
VARIANTS = ("source", "none", "unlabelled", "few_shot", "tuned")
Part = tuple[np.ndarray, np.ndarray]


def ours(root: Path, source: str, target: str) -> list[float]:
    overrides = {"data.root": root, "data.source": source, "data.targets": target}
    config = bearingjax.load_config("adapt", overrides | {"data.split": "time", "repeats": SEEDS})
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        text = (bearingjax.run(config, folder) / "results.csv").read_text("utf-8")
    rows = list(csv.DictReader(text.splitlines()))
    means = [
        np.mean([float(r["accuracy"]) for r in rows if r["variant"] == name]) for name in VARIANTS
    ]
    return [*(100 * float(mean) for mean in means), (time.perf_counter() - started) / SEEDS]


def parts(root: Path, source: str, target: str) -> tuple[Part, Part, Part]:
    """The source's training and validation windows and the target's test windows, standardised."""
    data = dataset.load(dataset.open_folder(root), (source, target))
    window = int(WINDOW_SECONDS * data.rate_hz)
    split = splits.make_split(data, "time", splits.Cut(window, window // STRIDES_A_WINDOW), 0)

    def gather(windows: splits.WindowSet) -> Part:
        pairs = zip(windows.recording, windows.start, strict=True)
        x = np.stack([data.store[index][:, start : start + window] for index, start in pairs])
        return (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True), data.labels[
            windows.recording
        ]

    own = split.of_condition(data, source)
    return gather(own.train), gather(own.validation), gather(split.of_condition(data, target).test)


def main(options: harness.Options) -> None:
    tasks = [
        (options.rig(rig), *pair) for rig, both in SPEEDS.items() for pair in (both, both[::-1])
    ]
    peers = [
        harness.isolated(f"peers.{name}.accuracies", tasks) for name in ("wdcnn", "minirocket")
    ]
    rows = []
    for index, (root, source, target) in enumerate(tasks):
        *own, seconds = harness.isolated("benchmarks.adaptation.ours", root, source, target)
        scores = [f"{each:.1f}" for each in own] + [
            f"{each[index]:.1f}" if each else "" for each in peers
        ]
        rows.append([f"{root.name}, {source} → {target}", *scores, seconds])
    harness.table(
        ["accuracy, %", *VARIANTS, "WDCNN, none", "MiniRocket, none", "our seconds a seed"], rows
    )
