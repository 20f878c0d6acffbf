"""The training loop."""

import dataclasses
import math
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import numpy as np
import scipy.special
from tqdm.auto import tqdm

from bearingjax.errors import InputError
from bearingjax.models import tiles
from bearingjax.training import devices, inference, step
from bearingjax.training.examples import Examples, Table
from bearingjax.training.optimizers import Params, Rule, count_trainable
from bearingjax.training.progress import Progress

STEPS_PER_CALL = 16


@dataclasses.dataclass(frozen=True)
class Settings:
    """How to train.

    Attributes:
        schedule: "constant", "cosine", or "steps" (times 0.2 every 10 epochs).
        keep: "best" for the best validation epoch, the latest among equals; or "last".
        shift: Cuts the windows at other offsets in every epoch, unless the front is fixed.
        balance: Weights each class by the inverse of its frequency.
    """

    epochs: int
    batch_size: int = 32
    learning_rate: float = 1e-3
    l2: float = 0.0
    rule: Rule = Rule()  # noqa: RUF009
    schedule: str = "constant"
    keep: str = "best"
    shift: bool = False
    balance: bool = False
    seed: int = 0


class Fit(NamedTuple):
    params: Params
    history: list[dict[str, float]]
    kept_epoch: int
    trainable_parameters: int
    train_seconds: float
    step_ms: float


def fit(
    model: nn.Module,
    params: Params,
    train: Examples,
    validation: Examples | None,
    settings: Settings,
    *,
    name: str = "training",
    progress: Progress | None = None,
) -> Fit:
    """Trains from `params`, which are left untouched. The result depends on the seed alone."""
    started = time.perf_counter()
    if not 0 <= train.labels.min() <= train.labels.max() < model.classes:
        raise ValueError(f"Labels must lie in 0..{model.classes - 1}.")
    params = devices.replicate(params)
    method, front = "__call__", getattr(model, "front_layers", None)
    if front is not None and set(front) <= set(settings.rule.frozen):
        # Kept features cannot shift, and the result must not depend on whether they fit.
        settings = dataclasses.replace(settings, shift=False)
        method, train, validation = keep_features(model, params, train, validation)
    state = step.initial_state(params, settings.rule)
    selects = settings.keep == "best" and validation is not None
    best = params if selects else {}
    facts: dict[str, Any] = {"history": [], "kept": 0, "seconds": 0.0}
    if progress and (restored := progress.restore((state, best))):
        (state, best), facts = devices.replicate(restored[0]), restored[1]
    state = tiles.cut(model, state)
    history, earlier_seconds = facts["history"], facts["seconds"]
    epochs = range(len(history) + 1, settings.epochs + 1)
    bar = tqdm(epochs, name, settings.epochs, False, initial=len(history), unit="epoch", delay=1)
    for epoch in bar:
        state, row = run_epoch(model, method, state, train, settings, epoch)
        if validation is not None:
            latest = tiles.whole_copy(state.params)
            logits = inference.outputs(model, latest, validation, method)
            row |= _validation_scores(logits, validation.labels)
        if not all(map(math.isfinite, row.values())):
            raise InputError(
                f"The loss of {name} stopped being finite in epoch {epoch}. Lower the learning "
                f"rate (now {settings.learning_rate:g}), and look for extreme values in the data."
            )
        history.append(row)
        if not selects:
            facts["kept"] = epoch
        elif row["validation_accuracy"] >= max(each["validation_accuracy"] for each in history):
            facts["kept"], best = epoch, latest
        latest = {}  # A copy of all weights need not outlive its epoch.
        facts["seconds"] = earlier_seconds + time.perf_counter() - started
        bar.set_postfix(loss=f"{row['loss']:.3f}", refresh=False)
        if progress and epoch < settings.epochs:
            progress.offer(epoch, (state, best), facts)
    return Fit(
        best if selects else tiles.whole_copy(state.params),
        history,
        facts["kept"],
        count_trainable(params, settings.rule.frozen),
        facts["seconds"],
        float(np.median([row["step_ms"] for row in history[1:] or history])),
    )


def keep_features(
    model: nn.Module, params: Params, train: Examples, validation: Examples | None
) -> tuple[str, Examples, Examples | None]:
    """Swaps the examples for the front's features if those fit. Also names the method for them."""
    count = len(train.labels) + (len(validation.labels) if validation else 0)
    if count * inference.front_bytes(model, params, train) > devices.spare_bytes():
        return "__call__", train, validation
    checked = validation and inference.front_features(model, params, validation)
    return "head", inference.front_features(model, params, train), checked


def run_epoch(
    model: nn.Module,
    method: str,
    state: step.State,
    train: Examples,
    settings: Settings,
    epoch: int,
) -> tuple[step.State, dict[str, float]]:
    """One pass over `train` in a fresh order. The time that it reports leaves out compilation."""
    # An image network's step is so long on a CPU that a stretch would only take memory.
    looped = getattr(model, "loops_well", False) or devices.accelerated()
    totals, pending, program = np.zeros(2), None, None
    started = time.perf_counter()
    for table, stretch in _stretches(train, settings, epoch, STEPS_PER_CALL if looped else 1):
        if program is None:
            paused = time.perf_counter()
            static = {"model": model, "method": method, "rule": settings.rule}
            program = step.train_steps.lower(state, table, stretch, **static).compile()
            started += time.perf_counter() - paused
        # Waiting only now lets the next stretch be read while the last one trains.
        totals += 0 if pending is None else np.asarray(pending)
        if not np.isfinite(totals).all():
            break
        state, pending = program(state, table, stretch)
    totals += np.asarray(pending)
    jax.block_until_ready(state)
    count = len(train.labels)
    step_ms = 1e3 * (time.perf_counter() - started) / math.ceil(count / settings.batch_size)
    loss, accuracy = (totals / count).tolist()
    return state, {"epoch": epoch, "loss": loss, "accuracy": accuracy, "step_ms": step_ms}


def _stretches(
    train: Examples, settings: Settings, epoch: int, length: int
) -> Iterator[tuple[Table, step.Stretch]]:
    rng = np.random.default_rng([settings.seed, epoch])
    count = len(train.labels)
    size = min(settings.batch_size, count) if length == 1 else settings.batch_size
    steps = math.ceil(count / size)
    order = np.full((math.ceil(steps / length) * length, size), -1)
    order.flat[:count] = rng.permutation(count)
    # A CPU takes images in equal pieces, which a batch of 113 would not have.
    padded = devices.whole_batch(size + -size % 8 if length == 1 and size > 16 else size)
    order = np.pad(order, ((0, 0), (0, padded - size)), constant_values=-1)
    frequency = np.bincount(train.labels)
    class_weights = count / np.count_nonzero(frequency) / np.maximum(frequency, 1)
    labels = train.labels[order].astype(np.int32)
    weights = (order >= 0) * (class_weights[labels] if settings.balance else 1.0)
    rates = _learning_rates(settings, epoch - 1 + np.arange(len(order)) / steps)
    seeds = rng.integers(2**31, size=steps, dtype=np.int32)
    seeds = np.resize(seeds, len(order))
    shifts = rng.random(count)[order]
    for first in range(0, steps, length):
        part = slice(first, first + length)
        table, rows = train.stage(
            np.maximum(order[part], 0), shifts[part] if settings.shift else None
        )
        stretch = step.Stretch(
            rows.astype(np.int32),
            labels[part],
            weights[part].astype(np.float32),
            rates[part].astype(np.float32),
            seeds[part],
            np.int32(min(length, steps - first)),
            np.float32(settings.l2),
        )
        yield table, devices.replicate(stretch)


def _learning_rates(settings: Settings, epochs_done: np.ndarray) -> np.ndarray:
    share = epochs_done / settings.epochs
    factor = {
        "constant": np.ones_like(share),
        "steps": 0.2 ** (epochs_done // 10),
        "cosine": np.minimum(0.05 + share / 0.03, 1) * (1 + np.cos(np.pi * share)) / 2,
    }[settings.schedule]
    return np.asarray(settings.learning_rate * factor)


def _validation_scores(logits: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    chosen = scipy.special.log_softmax(logits, axis=-1)[np.arange(len(labels)), labels]
    return {
        "validation_loss": float(-chosen.mean()),
        "validation_accuracy": float(np.mean(logits.argmax(-1) == labels)),
    }
