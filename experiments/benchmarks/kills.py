"""Kills a study at random moments, and compares its end with that of an unbroken run."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from experiments.benchmarks import harness

STUDY = (
    "--config=tl",
    "--config.data.window=256",
    "--config.data.stride=2000",
    "--config.train.epochs=12",
)


def _start(folder: Path, study: Sequence[str]) -> subprocess.Popen:
    # A checkpoint after every epoch, so that most kills land in one.
    words = ["run", *study, f"--workdir={folder}", "--config.checkpoint.every_seconds=0"]
    command = [sys.executable, "-m", "bearingjax", *words]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def _written(folder: Path) -> set[Path]:
    return {*folder.glob("checkpoints/*/epoch-*"), *folder.glob("evaluations/*.json")}


def run_with_kills(
    folder: Path, study: Sequence[str], kills: int, *, longest_s: float = 0.3
) -> int:
    """Runs the study to its end. Returns how many of the kills found it still at work."""
    rng, landed = np.random.default_rng(0), 0
    for _ in range(kills):
        before, process = _written(folder), _start(folder, study)
        # Timed from its first write, since a kill during the imports would test nothing.
        while process.poll() is None:
            try:
                if _written(folder) - before:
                    break
            except FileNotFoundError:
                pass
            time.sleep(0.01)
        time.sleep(rng.uniform(0, longest_s))
        landed += process.poll() is None
        process.kill()
        process.wait()
    if _start(folder, study).wait():
        raise RuntimeError(f"The study in {folder} did not finish.")
    return landed


def predictions(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob("predictions/*.csv")}


def main(options: harness.Options) -> None:
    with tempfile.TemporaryDirectory() as name:
        broken, whole = Path(name, "broken"), Path(name, "whole")
        run_with_kills(whole, STUDY, 0)
        landed = run_with_kills(broken, STUDY, 20)
        same = predictions(broken) == predictions(whole)
        harness.table(
            ["kills", "evaluations", "identical predictions"],
            [[landed, len(predictions(whole)), same]],
        )
        if not same:
            raise RuntimeError("The resumed study ended differently.")
