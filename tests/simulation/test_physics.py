import numpy as np
import pytest
import scipy.signal

from bearingjax import InputError, geometry
from bearingjax.heads import Logistic
from bearingjax.simulation import population, rigs
from tests.rigs import RATE_HZ, SOURCE, TARGET, waveform

ORDERS = geometry.from_designation("6203")


def test_orders_match_those_that_cwru_publishes():
    assert geometry.from_designation("6205-2RS") == pytest.approx(
        (3.5848, 5.4152, 4.7135, 0.39828), 1e-4
    )
    assert pytest.approx((3.0530, 4.9469, 3.9874, 0.3817), 2e-4) == ORDERS
    assert geometry.from_orders(3.5848, 5.4152) == pytest.approx(
        geometry.from_designation("6205"), 1e-3
    )


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"bearing": "62052"},
        {"geometry": (9, 39, 8)},
        {"geometry": (4, 8, 39)},
        {"orders": (5.4, 3.6)},
    ],
)
def test_an_impossible_bearing_is_refused(given):
    with pytest.raises(InputError):
        geometry.resolve(**given)


@pytest.mark.parametrize(("condition", "shaft_hz"), [(SOURCE, 25), (TARGET, 15)])
@pytest.mark.parametrize("label", ["inner", "outer"])
def test_impacts_and_current_sidebands_follow_the_fault_order(label, condition, shaft_hz):
    fault_hz = getattr(ORDERS, label) * shaft_hz
    current, _, vibration = waveform(label, f"{label}1", condition, 4 * RATE_HZ)
    envelope = np.abs(scipy.signal.hilbert(vibration))
    for signal, carrier_hz in ((envelope, 0), (current, 4 * shaft_hz)):
        hertz, power = scipy.signal.periodogram(signal, RATE_HZ, "hann")
        hertz -= carrier_hz
        shown = (hertz > 2.5 * shaft_hz) & (hertz < 5.5 * shaft_hz)
        assert hertz[shown][power[shown].argmax()] == pytest.approx(fault_hz, 0.015)


def test_level_alone_does_not_separate_the_built_in_classes():
    catalogue = rigs.motor_rig(seconds=0.25, repeats=1)
    chosen = [each for each in catalogue.recordings if each.condition == SOURCE]
    levels = np.log([catalogue.load(each).signals.std(1) for each in chosen])
    labels = [each.label for each in chosen]
    assert min(labels.count(label) for label in set(labels)) >= 8
    assert Logistic(C=100).fit(levels, labels).score(levels, labels) < 0.75


def test_random_machines_are_repeatable_finite_and_varied():
    cases = [population.draw(seed) for seed in range(60)]
    np.testing.assert_array_equal(population.draw(7).signal, cases[7].signal)
    assert all(np.isfinite(case.signal).all() and case.signal.std() > 0 for case in cases)
    assert {case.label for case in cases} == {0, 1, 2, 3}
    assert population.draw(7, label=0, take=1).orders == cases[7].orders
