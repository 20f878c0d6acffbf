"""Which times, frequencies and sensors a model's answer rests on.

A part of the window is exchanged with the same part of a window of another class, in both
directions. Unlike a gradient this works for any model, and for one that ignores gain.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy.special

from bearingjax.evaluation import figures
from bearingjax.evaluation.page import Picture, Section

PARTS = 16


class Attribution(NamedTuple):
    """The log-odds for the class that each equal stretch, equal band and sensor accounts for."""

    time: np.ndarray
    frequency: np.ndarray
    sensor: np.ndarray


def explain(
    logits: Callable[[np.ndarray], np.ndarray],
    window: np.ndarray,
    reference: np.ndarray,
    label: int,
) -> Attribution:
    """Explains `label` in `window` against `reference`, both `[sensor, time]` and scaled."""
    sensors, samples = window.shape
    difference = window - reference
    spectrum = np.fft.rfft(difference)

    def shares(count: int) -> np.ndarray:
        return np.arange(count) * PARTS // count == np.arange(PARTS)[:, None, None]

    parts = np.concatenate(
        [
            difference * shares(samples),
            np.fft.irfft(spectrum * shares(spectrum.shape[-1]), samples),
            difference * np.eye(sensors)[:, :, None],
        ]
    )
    scores = logits(
        np.concatenate([[window, reference], window - parts, reference + parts]).astype("f")
    )
    odds = scores[:, label] - scipy.special.logsumexp(np.delete(scores, label, axis=1), axis=1)
    removed, added = odds[2:].reshape(2, -1)
    effect = (odds[0] - removed + added - odds[1]) / 2
    return Attribution(*np.split(effect, [PARTS, 2 * PARTS]))


def section(
    found: Mapping[str, Sequence[Attribution]],
    sensors: Sequence[str],
    seconds: float,
    rate_hz: float,
    mark: str,
) -> Section:
    titles = ["Over time (one window)", "Over frequency", "By sensor"]
    figure, (time, frequency, sensor) = figures.panels(titles, size=(3.5, 2.7))
    edges, width = np.linspace(0, 1, PARTS + 1), 0.8 / max(len(found), 1)
    for number, (name, parts) in enumerate(found.items()):
        colour = f"C{number}"
        time.stairs(
            parts[0].time, edges * seconds, baseline=None, color=colour, label=figures.plain(name)
        )
        bands = np.mean([each.frequency for each in parts], axis=0)
        frequency.stairs(bands, edges * rate_hz / 2, baseline=None, color=colour)
        heights = np.mean([each.sensor for each in parts], axis=0)
        sensor.bar(
            np.arange(len(sensors)) - 0.4 + (number + 0.5) * width, heights, width, color=colour
        )
    sensor.set_xticks(range(len(sensors)), [figures.plain(name[:16]) for name in sensors], size=7)
    time.set(xlabel="seconds", ylabel="log-odds for the true class")
    time.legend(fontsize=7, frameon=False)
    frequency.set_xlabel("Hz")
    caption = (
        "What the source model's answers on test windows rest on: the change in log-odds when a "
        "part is exchanged with that of a window of another class."
    )
    return Section("Explanations", [Picture("attribution", caption, figures.stamp(figure, mark))])
