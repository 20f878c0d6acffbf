import numpy as np
import pytest
import sklearn.metrics

from bearingjax.evaluation import attribution, metrics, report


@pytest.mark.parametrize("seed", range(5))
def test_scores_are_scikit_learn_s(seed):
    rng = np.random.default_rng(seed)
    labels, shares = rng.integers(0, 4, 200), rng.dirichlet([1, 1, 1, 0.1], 200)
    found = metrics.evaluate(labels, shares, np.arange(200) // 10)
    for average in ("macro", "weighted"):
        theirs = sklearn.metrics.precision_recall_fscore_support(
            labels, shares.argmax(1), average=average, zero_division=0
        )
        assert [
            found[f"{average}_{name}"] for name in ("precision", "recall", "f1")
        ] == pytest.approx(theirs[:3])
    assert found["macro_auc"] == pytest.approx(
        sklearn.metrics.roc_auc_score(labels, shares, multi_class="ovr")
    )
    assert found["balanced_accuracy"] == pytest.approx(
        sklearn.metrics.balanced_accuracy_score(labels, shares.argmax(1))
    )


def test_intervals_resample_units_and_not_windows():
    units = np.arange(6000) // 1000
    shares = np.eye(2)[np.where(units < 2, 1 - units % 2, units % 2)]
    by_unit, by_window = (metrics.evaluate(units % 2, shares, each) for each in (units, None))
    assert by_unit["accuracy_high"] - by_unit["accuracy_low"] > 0.6
    assert by_window["accuracy_high"] == pytest.approx(2 / 3 + 1.96 * np.sqrt(2 / 9 / 6000))


def test_collapse_and_alarm_rates():
    assert metrics.evaluate(np.array([0, 1, 1]), np.eye(2)[[1, 1, 1]], None)["collapsed"]
    assert metrics.alarm_rates(np.array([[90, 10], [5, 15]])) == {"pfa": 0.1, "pod": 0.75}


def test_attribution_finds_a_planted_burst():
    window, reference = np.random.default_rng(0).normal(size=(2, 3, 1600))
    window[1, 500:600] += 6 * np.sin(np.pi * 10.5 / 16 * np.arange(100))

    def logits(batch):
        """Knows nothing of where to look: the strongest cell of any sensor's spectrogram."""
        peak = np.abs(np.fft.rfft(batch.reshape(len(batch), -1, 100))).max((1, 2))
        return np.c_[np.zeros(len(batch)), peak]

    assert [each.argmax() for each in attribution.explain(logits, window, reference, 1)] == [
        5,
        10,
        1,
    ]


def test_a_printed_interval_holds_its_value():
    assert report.interval({"x": 0.999, "x_low": 0.996, "x_high": 1.0}, "x") == "99.9 [99, 100]"
