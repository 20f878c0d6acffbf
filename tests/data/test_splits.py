import itertools

import numpy as np
import pytest

import bearingjax
from bearingjax import InputError
from bearingjax.data import dataset, splits
from tests import rigs

CUT = splits.Cut(window=64, stride=24)


def samples(windows):
    pairs = zip(windows.recording.tolist(), windows.start.tolist(), strict=True)
    return {(index, at) for index, start in pairs for at in range(start, start + CUT.window)}


def held(data, windows, column):
    return set(data.column(column)[windows.recording])


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("kind", ["bearing", "recording", "time"])
def test_nothing_crosses_in_or_between_conditions(kind, seed):
    data = rigs.random_dataset(np.random.default_rng(seed))
    split = splits.make_split(data, kind, CUT, seed)
    for one, other in itertools.combinations(split[1:], 2):
        assert not samples(one) & samples(other)
    for column in {"bearing": ["bearing", "file"], "recording": ["file"], "time": []}[kind]:
        assert not held(data, split.train + split.validation, column) & held(
            data, split.test, column
        )
    for condition in set(data.column("condition")):
        for part in split.of_condition(data, condition)[1:]:
            assert held(data, part, "label") == set(data.classes)
            assert (part.start + CUT.window <= np.array(data.store.lengths)[part.recording]).all()
    for index in range(len(data.recordings)) if kind == "time" else ():
        train, validation, test = (part.start[part.recording == index] for part in split[1:])
        assert train.max() < validation.min() <= validation.max() < test.min()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", ["bearing", "recording", "time", "window"])
def test_folds_validate_each_window_once_and_keep_units_apart(kind, seed):
    data = rigs.random_dataset(np.random.default_rng(seed), bearings=(5, 8))
    split = splits.make_split(data, kind, splits.Cut(64, 24, 0.3, 0.0), seed)
    folds = list(splits.folds(data, split, 5, 64, seed))
    assert sum(len(validation) for _, validation in folds) == len(split.train)
    assert splits.kind_of_folds(data, split, folds) == kind
    for train, validation in folds:
        assert bool(samples(train) & samples(validation)) == (kind == "window")
        if kind == "bearing":
            assert not held(data, train, "bearing") & held(data, validation, "bearing")


def test_the_window_split_is_stratified_and_leaks():
    data = rigs.random_dataset(np.random.default_rng(1))
    split = splits.make_split(data, "window", CUT, 0)
    tests, trains = (np.bincount(data.labels[part.recording]) for part in (split.test, split.train))
    np.testing.assert_allclose(trains / tests, 3, rtol=0.05)
    assert len(samples(split.test) & samples(split.train)) > 0.5 * len(samples(split.test))


@pytest.mark.parametrize(
    ("bearings", "takes", "kind"),
    [((2, 3), (1, 2), "bearing"), ((1, 2), (2, 3), "recording"), ((1, 2), (1, 2), "time")],
)
def test_auto_is_the_strictest_that_the_data_allows(bearings, takes, kind):
    data = rigs.random_dataset(np.random.default_rng(0), bearings=bearings, takes=takes)
    assert splits.make_split(data, "auto", CUT, 0).kind == kind
    if kind != "bearing":
        with pytest.raises(InputError, match="two or more bearings a class"):
            splits.make_split(data, "bearing", CUT, 0)


@pytest.mark.parametrize("seed", range(5))
def test_a_bearing_that_ran_to_failure_stays_on_one_side(seed):
    names = [f"b{n}" for n in range(5)] * 2
    signals = np.random.default_rng(0).normal(size=(10, 900))
    data = dataset.load(
        bearingjax.from_arrays(signals, ["healthy"] * 5 + ["outer"] * 5, rate_hz=1, bearings=names)
    )
    split = splits.make_split(data, "bearing", CUT, seed)
    assert not held(data, split.train, "bearing") & held(data, split.test, "bearing")


def test_a_short_recording_is_named():
    data = rigs.random_dataset(np.random.default_rng(0))
    with pytest.raises(InputError, match="signal 0 is too short"):
        splits.make_split(data, "time", splits.Cut(600, 300), 0)
