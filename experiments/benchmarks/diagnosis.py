"""Verdicts on real rigs, beside envelope peaks with logistic regression on the other rigs."""

import collections
import math
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

import bearingjax
from bearingjax.data import dataset
from bearingjax.data.recording import HEALTHY
from bearingjax.heads import Logistic
from bearingjax.signal import envelope, noise
from bearingjax.simulation import population
from experiments.benchmarks import harness

RIGS = ("cwru", "hit", "mfpt", "uestc")
_MAIN = (HEALTHY, "inner", "outer")
NOISE_DRAWS = 3


class Trial(NamedTuple):
    """`group` is the label, except for the faults that are reported apart."""

    rig: str
    group: str
    label: str
    kind: str
    ours: str
    features: np.ndarray


def trials(
    options: harness.Options, rigs: Sequence[str] = RIGS, draws: int = NOISE_DRAWS
) -> Iterator[Trial]:
    for rig in rigs:
        catalogue = dataset.open_folder(options.rig(rig))
        for recording in catalogue.recordings:
            (signal,), rate_hz, _ = catalogue.load(recording)
            rng, clip = (
                np.random.default_rng(zlib.crc32(recording.file.encode())),
                round(2 * rate_hz),
            )
            pieces = [("whole", signal)]
            pieces += [("-10 dB", noise.with_noise(signal, -10, rng)) for _ in range(draws)]
            pieces += [
                ("2 s clips", signal[at : at + clip])
                for at in range(0, len(signal) - clip + 1, clip)
            ]
            group = "outer, 0.014 in" if recording.bearing == "outer_0.014" else recording.label
            for kind, piece in pieces:
                found = bearingjax.diagnose(
                    piece, rate_hz=rate_hz, rpm=recording.rpm, orders=recording.orders
                )
                turns = (recording.rpm or 0) / 60 / rate_hz
                # Averaged over 2 s clips, so that recordings of any length have like features.
                clips = piece[: len(piece) // clip * clip].reshape(-1, clip)
                orders = np.array(recording.orders)
                peaks = np.mean([envelope.peak_features(each, turns, orders) for each in clips], 0)
                yield Trial(rig, group, recording.label, kind, found.verdict, peaks)


def balanced(pairs: Sequence[tuple[Trial, str]]) -> float:
    """In per cent, over healthy, inner and outer. Any other answer counts as wrong."""
    return 100 * float(
        np.mean([np.mean([said == t.label for t, said in pairs if t.group == g]) for g in _MAIN])
    )


def _standard(every: Sequence[Trial]) -> list[str]:
    """Trained on the other rigs' recordings of the same kind, the noisy ones included."""
    answers = [""] * len(every)
    for rig, kind in {(each.rig, each.kind) for each in every}:
        train = [t for t in every if t.rig != rig and t.kind == kind and t.group in _MAIN]
        head = Logistic(class_weight="balanced").fit(
            [t.features for t in train], [t.label for t in train]
        )
        for index, each in enumerate(every):
            if (each.rig, each.kind) == (rig, kind):
                answers[index] = head.predict(each.features[None])[0]
    return answers


def _baseline_effect(count: int = 400) -> list[list[object]]:
    right: dict[tuple[bool, bool], list[bool]] = collections.defaultdict(list)
    for number in range(count):
        healthy, case = (
            population.draw((0, 9, number), label=0, take=1),
            population.draw((0, 9, number)),
        )
        facts = {"rate_hz": case.rate_hz, "rpm": case.stated_rpm, "orders": case.orders}
        if len(case.signal) / case.rate_hz * min(case.stated_rpm, healthy.stated_rpm) / 60 < 9:
            continue
        for known in (False, True):
            extra = (
                {"baseline": healthy.signal, "baseline_rpm": healthy.stated_rpm} if known else {}
            )
            try:
                verdict = bearingjax.diagnose(case.signal, **facts, **extra).verdict
            except bearingjax.InputError:
                verdict = "inconclusive"
            alarm = verdict not in (HEALTHY, "inconclusive")
            right[known, bool(case.label)].append(
                verdict == population.CLASSES[case.label] if case.label else alarm
            )
    return [
        [
            "with" if known else "without",
            *(100 * float(np.mean(right[known, damaged])) for damaged in (False, True)),
        ]
        for known in (False, True)
    ]


def main(options: harness.Options) -> None:
    every = list(trials(options))
    rows = []
    for method, answers in (
        ("bearingjax", [each.ours for each in every]),
        ("standard", _standard(every)),
    ):
        pairs = list(zip(every, answers, strict=True))
        for kind in ("whole", "-10 dB", "2 s clips"):
            scores = [
                balanced([p for p in pairs if (p[0].rig, p[0].kind) == (rig, kind)]) for rig in RIGS
            ]
            rows.append(
                [method, kind, *(f"{s:.1f}" for s in (*scores, math.fsum(scores) / len(scores)))]
            )
        clips = [said for each, said in pairs if (each.kind, each.group) == ("2 s clips", HEALTHY)]
        print(
            f"{method} on {len(clips)} healthy 2 s clips: "
            f"{dict(collections.Counter(map(str, clips)))}\n"
        )
    harness.table(["balanced accuracy, %", "recordings", *RIGS, "mean"], rows)
    apart: dict[tuple[str, str], collections.Counter] = collections.defaultdict(collections.Counter)
    for each in every:
        if each.kind == "whole" and (each.group not in _MAIN or each.ours != each.label):
            apart[each.rig, each.group][each.ours] += 1
    harness.table(
        ["rig", "reported apart, or wrong", "verdicts"],
        [[*key, dict(n)] for key, n in apart.items()],
    )
    harness.table(
        ["simulated, healthy baseline", "false alarms, %", "faults named, %"], _baseline_effect()
    )
