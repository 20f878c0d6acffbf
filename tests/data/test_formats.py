import json
import zipfile

import h5py
import numpy as np
import pytest
import scipy.io.wavfile

import bearingjax
from bearingjax import InputError
from bearingjax.data.quality import find_flaws
from tests.data import writers

SIGNALS = np.random.default_rng(0).normal(size=(2, 500)).astype(np.float32)


@pytest.mark.parametrize("name", writers.WRITERS)
def test_every_format_gives_back_the_signal_and_its_rate(tmp_path, name):
    contents = bearingjax.read(writers.write(name, tmp_path / "x", SIGNALS, 25_600))
    signals, rate_hz = contents.waveform(contents.select(), 25_600 if name == "npy" else None)
    np.testing.assert_array_equal(signals, SIGNALS)
    assert rate_hz == 25_600


@pytest.mark.parametrize("name", [name for name in writers.WRITERS if name != "csv"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, name):
    path = writers.write(name, tmp_path / "x", SIGNALS, 25_600)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 8])
    with pytest.raises(InputError, match=path.name):
        bearingjax.read(path)


def test_several_arrays_need_a_choice(tmp_path):
    scipy.io.savemat(tmp_path / "x.mat", {"s": {"de": SIGNALS[0]}, "fe": SIGNALS[1], "rate": 25})
    contents = bearingjax.read(tmp_path / "x.mat")
    with pytest.raises(InputError, match="several signals: s.de, fe"):
        contents.select()
    assert contents.select(["s.de"])[0].rate_hz is None
    assert contents.select(["*de"])[0].name == "s.de"


def test_small_files_that_claim_huge_arrays_are_refused(tmp_path):
    with (tmp_path / "x.npy").open("wb") as stream:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**11,)}
        np.lib.format.write_array_header_1_0(stream, header)
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive:
        archive.write(tmp_path / "x.npy", "x.npy")
    with h5py.File(writers.write("mat73", tmp_path / "x", SIGNALS, 1), "a") as store:
        store.create_dataset("huge", (10**11,), "f8", chunks=(1000,))
    for suffix in ("npy", "npz", "mat"):
        with pytest.raises(InputError, match="the limit is"):
            bearingjax.read(tmp_path / f"x.{suffix}")


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "x.npy", np.array([{}], object))
    with pytest.raises(InputError, match="pickled"):
        bearingjax.read(tmp_path / "x.npy")


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    path = writers.write("tdms", tmp_path / "x", SIGNALS, 1000)
    monkeypatch.setitem(__import__("sys").modules, "nptdms", None)
    with pytest.raises(InputError, match=r"\[formats\]"):
        bearingjax.read(path)


@pytest.mark.parametrize(
    ("spoil", "flaws"),
    [
        (lambda x: x, set()),
        (lambda x: np.round(x), set()),
        (lambda x: np.where(x > 3, np.nan, x), {"nan"}),
        (lambda x: 0 * x + 2, {"dead"}),
        (lambda x: x.clip(-2, 2), {"clipping"}),
        (lambda x: np.r_[x, -9999], {"glitches"}),
        (lambda x: x.repeat(3), {"repeats"}),
        (lambda x: np.tile(x[:512], 20), {"repeats"}),
    ],
)
def test_flaws(spoil, flaws):
    assert set(find_flaws(spoil(np.random.default_rng(0).normal(size=9000)))) == flaws


def test_real_samples_match_their_usual_readers(real_data):
    folder = real_data / "formats"
    expected = json.loads((folder / "expected.json").read_text())
    for name in ("big_endian.tdms", "raw1.tdms"):
        found = bearingjax.inspect(folder / name)
        for ours, theirs in zip(found["channels"], expected[name].values(), strict=True):
            assert (ours["rms"], 1 / ours["rate_hz"]) == pytest.approx(
                (theirs["rms"], theirs["dt"])
            )
    rates = {"Sample_UFF58_ascii.uff": 65_536, "Sample_UFF58b_bin.uff": 65_536}
    rates |= {"coco80_REC3603_ch2.txt": 25_600, "test-8000Hz-le-3ch-5S-24bit.wav": 8000}
    for name, rate_hz in rates.items():
        found, theirs = bearingjax.inspect(folder / name), np.ravel(expected[name])[0]
        rms = np.sqrt(np.mean([each["rms"] ** 2 for each in found["channels"]]))
        assert (found["rate_hz"], rms) == pytest.approx((rate_hz, theirs["rms"]))
    for name in ("femto_commas.csv", "femto_semicolons.csv"):
        found = bearingjax.inspect(folder / name)
        assert (found["rate_hz"], len(found["channels"])) == (25_600, 2)
    found = {
        each["name"]: each["rms"]
        for each in bearingjax.inspect(folder / "testfile1.mat")["channels"]
    }
    assert found["secondvar"] == pytest.approx(expected["testfile1.mat"]["secondvar"]["rms"])
    assert "98%" in bearingjax.inspect(folder / "current_logger_repeats.csv")["problems"][0]
    with pytest.raises(InputError, match="a spectrum, not a waveform"):
        bearingjax.read(folder / "sample_dataset58_psd.uff")


def test_a_scalar_interval_gives_the_rate(tmp_path):
    signal = np.random.default_rng(0).normal(size=200)
    scipy.io.savemat(tmp_path / "scope.mat", {"A": signal, "Tinterval": np.float32(1 / 25_600)})
    assert bearingjax.inspect(tmp_path / "scope.mat")["rate_hz"] == 25_600


def test_a_wav_that_was_written_to_a_pipe(tmp_path):
    signal, path = np.arange(-300, 300, dtype=np.int16)[::-1], tmp_path / "piped.wav"
    scipy.io.wavfile.write(path, 8000, signal)
    stored = bytearray(path.read_bytes())
    stored[4:8] = stored[40:44] = b"\xff" * 4
    path.write_bytes(stored)
    np.testing.assert_array_equal(bearingjax.read(path).channels[0].values, signal)
