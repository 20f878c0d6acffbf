import json
from importlib import resources

import numpy as np
import pytest
from scipy.io import wavfile

import bearingjax
from bearingjax import InputError
from bearingjax.geometry import CLASSES
from bearingjax.models import order_net
from bearingjax.studies.pretrain import calibrate
from experiments.benchmarks import diagnosis, harness
from tests import rigs

RATE_HZ, ORDERS = 12_000, {"inner": 5.4152, "outer": 3.5848, "ball": 4.7135}
FACTS = {"rate_hz": RATE_HZ, "rpm": 1500, "bearing": "6205"}
STEADY = np.arange(3 * RATE_HZ) * 25 / RATE_HZ


def machine(fault=None, turns=STEADY, *, order=None, strength=12.0, seed=0):
    """A textbook signal, written without the project's simulator."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=len(turns)) + sum(np.sin(2 * np.pi * k * turns) / k for k in (1, 2, 3))
    if fault:
        hits = np.diff(np.floor((order or ORDERS[fault]) * turns), prepend=0) > 0
        load = {"outer": 1.0, "inner": 1 + 0.8 * np.cos(2 * np.pi * turns)}.get(
            fault, 1 + 0.8 * np.cos(2 * np.pi * 0.398 * turns)
        )
        ring = np.exp(-np.arange(60) / 10) * np.sin(1.7 * np.arange(60))
        signal += strength * np.convolve(hits * load, ring)[: len(turns)]
    return signal


@pytest.mark.parametrize("fault", [None, "inner", "outer", "ball"])
@pytest.mark.parametrize("rpm", [1420, 1500, 1585])
def test_the_verdict_and_the_true_speed(fault, rpm):
    found = bearingjax.diagnose(1e-4 * machine(fault), **FACTS | {"rpm": rpm})
    assert (found.verdict, found.rpm) == (fault or "healthy", pytest.approx(1500, 0.005))
    assert sum(found.probabilities.values()) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(("order", "verdict"), [(3.053, "outer"), (3.0, "healthy")])
def test_a_fault_is_told_from_a_shaft_harmonic_two_per_cent_away(order, verdict):
    found = bearingjax.diagnose(
        machine("outer", order=order, strength=4), **FACTS | {"bearing": "6203"}
    )
    assert found.verdict == verdict


def test_a_fault_on_one_axis_is_found_beside_a_dead_one():
    found = bearingjax.diagnose(np.c_[machine(seed=1), 0 * STEADY, machine("inner")], **FACTS)
    assert (found.verdict, found.evidence.channel) == ("inner", "2")
    assert "Channel 1 was left out" in found.notes[0]


@pytest.mark.parametrize(
    ("signal", "changes", "reason"),
    [
        (machine("outer")[:2400], {}, "Too few revolutions"),
        (machine("outer")[::10], {"rate_hz": 1200}, "Too little bandwidth"),
        (np.sin(2 * np.pi * 1.013 * STEADY) + 1e-6 * machine(), {}, "Too little bandwidth"),
        (machine("outer").clip(-3, 3), {}, "clipping"),
        (0 * STEADY, {}, "dead"),
        (machine("outer", strength=40), {"rpm": 4100}, "Check the speed"),
        (machine("outer"), {"rpm": 25}, "give --rpm=1500"),
        (np.c_[machine(seed=1), machine("outer").clip(-3, 3)], {}, "channel 1 is clipped"),
        (machine("outer")[::4].repeat(4), {}, "repeat"),
        (
            machine("outer"),
            {"bearing": None, "orders": (3.585, 5.415, 3.585)},
            "cannot be separated",
        ),
    ],
)
def test_inconclusive_says_why(signal, changes, reason):
    found = bearingjax.diagnose(signal, **FACTS | changes)
    assert found.verdict == "inconclusive"
    assert reason in found.reason


def test_a_baseline_silences_old_lines_but_not_new_ones():
    usual, today = (machine("outer", strength=3, seed=seed) for seed in (1, 2))
    assert bearingjax.diagnose(today, **FACTS).verdict == "outer"
    assert bearingjax.diagnose(today, **FACTS, baseline=usual).verdict == "healthy"
    assert bearingjax.diagnose(machine("outer"), **FACTS, baseline=usual).verdict == "outer"


def test_a_run_up_is_tracked_by_pulses_or_by_speed():
    turns = STEADY * 0.8 + STEADY**2 / 300
    facts = FACTS | {"rpm": None}
    for tachometer in (turns % 1 < 0.05, np.gradient(turns) * RATE_HZ * 60):
        assert (
            bearingjax.diagnose(machine("inner", turns), **facts, tachometer=tachometer).verdict
            == "inner"
        )
    with pytest.raises(InputError, match="but 750 rpm was stated"):
        bearingjax.diagnose(
            machine("inner", turns), **FACTS | {"rpm": 750}, tachometer=turns % 1 < 0.05
        )


@pytest.mark.parametrize("stray", [300.0, -9999.0, 9.9e37])
@pytest.mark.parametrize("fault", [None, "outer"])
def test_a_stray_value_changes_no_verdict(fault, stray):
    signal = machine(fault)
    signal[5000] = stray
    assert bearingjax.diagnose(signal, **FACTS).verdict == (fault or "healthy")


@pytest.mark.parametrize(
    ("name", "speed"), [("rpm", 1500), ("Speed (Hz)", 25), ("speed (rad/s)", 157.08)]
)
def test_columns_are_understood_by_their_names_and_units(tmp_path, name, speed):
    table = np.c_[STEADY / 25, machine("outer"), machine(seed=1), speed + 0 * STEADY]
    np.savetxt(tmp_path / "log.csv", table, delimiter=",", header=f"time,Acc load side,load,{name}")
    found = bearingjax.diagnose(tmp_path / "log.csv", bearing="SKF 6205")
    assert (found.verdict, found.rpm, list(found.measurement.axes)) == (
        "outer",
        1500,
        ["Acc load side"],
    )
    assert "Not taken for vibration: load." in found.notes


def write_columns(path, columns):
    table = np.c_[STEADY / 25, *columns.values()]
    np.savetxt(path, table, delimiter=",", header=",".join(["time", *columns]))
    return path


@pytest.mark.parametrize("name", ["Load End [m/s^2]", "Acc_encoder_end", "Voltage"])
def test_an_accelerometer_is_not_mistaken_for_what_it_stands_near(tmp_path, name):
    columns = {name: machine("outer"), "Voltage_1": machine(seed=1)}
    found = bearingjax.diagnose(write_columns(tmp_path / "log.csv", columns), **FACTS)
    assert (found.verdict, found.evidence.channel) == ("outer", name)


@pytest.mark.parametrize(("pulses", "verdict"), [(1.2, "inconclusive"), (4, "healthy")])
def test_no_bearing_is_called_healthy_against_its_tachometer(tmp_path, pulses, verdict):
    columns = {"acc": machine(), "tacho": pulses * STEADY % 1 < 0.1}
    found = bearingjax.diagnose(write_columns(tmp_path / "log.csv", columns), **FACTS)
    assert (found.verdict, "speed is in doubt" in found.reason) == (verdict, pulses == 1.2)


def test_a_table_keeps_its_notes_and_a_fault_hidden_by_the_speed_is_remarked_on(tmp_path, command):
    path = write_columns(tmp_path / "log.csv", {"acc": machine("outer", order=4.5, strength=40)})
    _, out, log = command("diagnose", path, path, "--rpm=1500", "--bearing=6205")
    assert len(out.splitlines()) == 3
    assert log.count("They would fit the outer race at 188") == 2


def test_a_batch_goes_on_past_bad_files(tmp_path, command):
    for name in ("inner", "<b>outer"):
        wavfile.write(
            tmp_path / f"{name}.wav", RATE_HZ, machine(name.removeprefix("<b>")).astype("f")
        )
    (tmp_path / "manifest.csv").write_text(
        "file,rpm\ninner.wav,1500\nlost.wav,1500\n<b>outer.wav,1500"
    )
    page = tmp_path / "page.html"
    status, out, error = command(
        "diagnose",
        f"--manifest={tmp_path / 'manifest.csv'}",
        "--geometry=9,7.94,39.04",
        "--json",
        f"--report={page}",
    )
    assert [json.loads(line).get("verdict") for line in out.splitlines()] == [
        "inner",
        None,
        "outer",
    ]
    assert (status, "lost.wav does not exist" in error) == (1, True)
    assert page.read_text("utf-8").count("data:image/png") == 3
    assert "<b>" not in page.read_text("utf-8")
    status, out, _ = command(
        "diagnose", tmp_path / "inner.wav", "--rpm=1500", "--orders=3.585,5.415"
    )
    assert (status, "inner race" in out) == (0, True)


def test_real_rigs(real_data):
    trials = list(diagnosis.trials(harness.Options(real_data, 0, 1), ("hit", "mfpt"), draws=0))
    assert diagnosis.balanced([(each, each.ours) for each in trials if each.kind == "whole"]) >= 94
    found = bearingjax.diagnose(
        real_data / "formats" / "fan_varying_speed_tacho.tdms", bearing="6205"
    )
    assert found.measurement.tracked
    assert 38 * 60 < found.rpm < 48 * 60
    short = bearingjax.diagnose(
        real_data / "formats" / "femto_commas.csv", rpm=1800, bearing="6205"
    )
    assert "Too few revolutions" in short.reason


def test_a_real_fault_is_not_excused_as_a_half_order_of_a_wrong_speed(real_data):
    file = real_data / "hit" / "OR8_900.mat"
    found = bearingjax.diagnose(file, rate_hz=51_200, rpm=750, bearing="6205")
    assert (found.verdict, "Check the speed" in found.reason) == ("inconclusive", True)


def test_calibration_recovers_a_known_temperature():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (5000, 4))
    assert calibrate(
        3 * logits, np.argmax(logits + rng.gumbel(size=logits.shape), 1)
    ) == pytest.approx(3, 0.05)


@pytest.mark.usefixtures("no_figures")
def test_the_weights_can_be_rebuilt_and_are_small(tmp_path):
    sizes = {"pretrain.machines": 4, "pretrain.validation_machines": 2, "pretrain.test_machines": 2}
    folder = bearingjax.run(
        bearingjax.load_config("pretrain", sizes | {"train.epochs": 1, "train.batch_size": 2}),
        tmp_path,
    )
    assert rigs.results(folder)[0]["model"] == "order_net"
    assert set(order_net.load_weights(folder / "order_net.npz")[0]) == set(
        order_net.load_weights()[0]
    )
    assert (
        tuple(
            bearingjax.diagnose(machine(), **FACTS, weights=folder / "order_net.npz").probabilities
        )
        == CLASSES
    )
    assert len(resources.files("bearingjax.models").joinpath("order_net.npz").read_bytes()) < 2e6
