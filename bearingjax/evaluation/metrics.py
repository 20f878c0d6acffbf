"""Scores, with intervals that resample the held-out unit."""

from typing import Any

import numpy as np
import sklearn.metrics

RESAMPLES = 2000


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.asarray(top / np.maximum(bottom, 1e-12))


def scores(confusion: np.ndarray) -> dict[str, np.ndarray]:
    """From counts `[..., true, predicted]`. Macro means cover the classes that truly occur."""
    hits = np.diagonal(confusion, axis1=-2, axis2=-1)
    support, called = confusion.sum(-1), confusion.sum(-2)
    by_class = {
        "precision": _ratio(hits, called),
        "recall": _ratio(hits, support),
        "f1": _ratio(2 * hits, support + called),
    }
    result = {"accuracy": _ratio(hits.sum(-1), support.sum(-1))}
    for name, values in by_class.items():
        result[f"macro_{name}"] = _ratio((values * (support > 0)).sum(-1), (support > 0).sum(-1))
        result[f"weighted_{name}"] = _ratio((values * support).sum(-1), support.sum(-1))
    result["balanced_accuracy"] = result["macro_recall"]
    return result


def evaluate(
    labels: np.ndarray, probabilities: np.ndarray, units: np.ndarray | None
) -> dict[str, Any]:
    """Scores with 95 % intervals, the confusion matrix and one-against-rest ROC curves.

    Args:
        units: The held-out unit of each example. None gives the first paper's normal interval,
            which takes windows to be independent.
    """
    classes = probabilities.shape[1]
    predicted = probabilities.argmax(-1)
    names, unit = np.unique(np.zeros(len(labels)) if units is None else units, return_inverse=True)
    by_unit = np.zeros((len(names), classes, classes))
    np.add.at(by_unit, (unit, labels, predicted), 1)
    confusion = by_unit.sum(0)
    result: dict[str, Any] = {name: float(value) for name, value in scores(confusion).items()}
    if units is not None:
        shares = np.full(len(names), 1 / len(names))
        rng = np.random.default_rng(0)
        draws = (rng.multinomial(len(names), shares, 100) for _ in range(RESAMPLES // 100))
        resampled = scores(np.concatenate([np.tensordot(each, by_unit, 1) for each in draws]))
    for name in ("accuracy", "macro_f1"):
        if units is None:
            half = 1.96 * np.sqrt(result[name] * (1 - result[name]) / len(labels))
            bounds = np.clip([result[name] - half, result[name] + half], 0, 1)
        else:
            bounds = np.quantile(resampled[name], [0.025, 0.975])
        result[f"{name}_low"], result[f"{name}_high"] = bounds.tolist()
    curves = {
        str(index): _roc(labels == index, probabilities[:, index])
        for index in np.unique(labels)
        if (labels != index).any()
    }
    areas = [curve["auc"] for curve in curves.values()]
    return result | {
        "macro_auc": float(np.mean(areas)) if areas else None,
        "examples": len(labels),
        "units": len(labels) if units is None else len(names),
        "collapsed": len(np.unique(predicted)) == 1 < len(np.unique(labels)),
        "confusion": confusion.astype(int).tolist(),
        "roc": curves,
    }


def _roc(positive: np.ndarray, score: np.ndarray) -> dict[str, Any]:
    false, true, _ = sklearn.metrics.roc_curve(positive, score)
    kept = np.unique(np.linspace(0, len(false) - 1, 200).astype(int))
    return {
        "auc": float(sklearn.metrics.auc(false, true)),
        "false": false[kept].round(4).tolist(),
        "true": true[kept].round(4).tolist(),
    }


def alarm_rates(confusion: np.ndarray) -> dict[str, float]:
    """The probabilities of a false alarm and of detection, where class 0 is healthy."""
    return {
        "pfa": float(_ratio(confusion[0, 1:].sum(), confusion[0].sum())),
        "pod": float(_ratio(confusion[1:, 1:].sum(), confusion[1:].sum())),
    }


def pooled(probabilities: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct group, and the mean of its rows."""
    names, group, counts = np.unique(groups, return_inverse=True, return_counts=True)
    totals = np.zeros((len(names), probabilities.shape[1]))
    np.add.at(totals, group, probabilities)
    return names, totals / counts[:, None]


def calibration_error(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over ten bins of confidence."""
    confidence = probabilities.max(-1)
    gaps = confidence - (probabilities.argmax(-1) == labels)
    bins = np.minimum(10 * confidence, 9).astype(int)
    return float(np.abs(np.bincount(bins, gaps)).sum() / len(labels))
