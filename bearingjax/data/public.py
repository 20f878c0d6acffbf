"""The Paderborn and CWRU data sets, as their makers publish them."""

import csv
import dataclasses
import functools
import itertools
import re
from importlib import resources
from pathlib import Path

from bearingjax import geometry
from bearingjax.data import formats
from bearingjax.data.recording import HEALTHY, Catalogue, Recording, Waveform, read_recording
from bearingjax.errors import InputError

PADERBORN_SOURCE = "N15_M07_F10"
PADERBORN_SENSORS = ("phase_current_1", "phase_current_2", "vibration_1")
_PADERBORN_FILE = re.compile(r"(N(\d\d)_M\d\d_F\d\d)_(K[0AIB]\d\d)_(\d+)\.mat", re.IGNORECASE)
_PADERBORN_LEFT_OUT = {
    "N15_M01_F10_KA08_2": "it is broken in the official archive",
    "N09_M07_F10_KA04_18": "it is a copy of recording 17",
    "N15_M07_F04_KA04_19": "it is a copy of recording 5",
    "N15_M07_F04_KA04_15": "it is a copy of recording 6",
    "N15_M07_F04_KA04_20": "it is a copy of recording 6",
}
_CWRU_LABELS = {"N": HEALTHY, "I": "inner", "O": "outer", "B": "ball"}


@functools.cache
def table(name: str) -> list[dict[str, str]]:
    """The files of "paderborn" or "cwru", with labels and checksums."""
    text = resources.files(__package__).joinpath(f"tables/{name}.csv").read_text("utf-8")
    return list(csv.DictReader(text.splitlines()))


def paderborn_recording(file: str) -> Recording | None:
    """What a Paderborn file's name says about it; None for any other name."""
    if not (match := _PADERBORN_FILE.fullmatch(Path(file).name)):
        return None
    rows = [row for row in table("paderborn") if row["code"] == match[3].upper()]
    if not rows:
        raise InputError(f"{file}: Paderborn has no bearing {match[3]}. Rename the file.")
    orders = geometry.from_dimensions(8, 6.75, float(rows[0]["pitch_mm"]))
    where = (rows[0]["label"], rows[0]["code"], match[1].upper())
    return Recording(file, *where, PADERBORN_SENSORS, 64_000.0, 100.0 * int(match[2]), orders)


def open_paderborn(folder: Path) -> Catalogue | None:
    """Finds the recordings at any depth, since archives are often unpacked one level too deep."""
    found, notes = {}, []
    for path in _mat_files(folder):
        if not (recording := paderborn_recording(path.relative_to(folder).as_posix())):
            continue
        if cause := _PADERBORN_LEFT_OUT.get(path.stem.upper()):
            notes.append(f"{path.name} is left out: {cause}.")
        elif recording.label == "inner+outer":
            notes.append(f"Bearing {recording.bearing} is left out: both of its races are damaged.")
        else:
            found[path.stem.upper()] = recording
    if not found:
        return None
    load = functools.partial(read_recording, folder)
    recordings = [found[key] for key in sorted(found)]
    return Catalogue("paderborn", recordings, load, list(dict.fromkeys(notes)), PADERBORN_SOURCE)


def open_cwru(folder: Path) -> Catalogue | None:
    """The drive-end bearing, by the drive-end accelerometer."""
    paths = {path.name.lower(): path for path in _mat_files(folder)}
    rows = [row for row in table("cwru") if row["file"] in paths]
    drive_end = [row for row in rows if row["faulty_end"] != "FE"]
    recordings = []
    for row in drive_end:
        recordings.append(
            Recording(
                file=paths[row["file"]].relative_to(folder).as_posix(),
                label=_CWRU_LABELS[row["label"][0]],
                # One damaged outer ring was mounted at several clock positions.
                bearing=re.split("[@_]", row["label"])[0],
                condition=f"{row['load_hp']}hp",
                rate_hz=float(row["rate_hz"]),
                rpm=float(row["rpm"]),
                orders=geometry.from_designation("6205"),
            )
        )
    if not recordings:
        return None
    notes = []
    if fan_end := len(rows) - len(drive_end):
        notes.append(f"{fan_end} files are left out: their fault is in the fan-end bearing.")
    return Catalogue("cwru", recordings, functools.partial(_read_cwru, folder), notes, "0hp")


def _read_cwru(folder: Path, recording: Recording) -> Waveform:
    # Some files name their arrays after another number, and 99.mat also holds those of 98.mat.
    contents = formats.read(folder / recording.file)
    names = [each.name for each in contents.channels if each.name.endswith("_DE_time")]
    own = f"X{int(Path(recording.file).stem):03d}_DE_time"
    chosen = contents.select(names if len(names) == 1 else [own])
    return Waveform(*contents.waveform(chosen, recording.rate_hz), ("DE_time",))


def _mat_files(folder: Path) -> list[Path]:
    paths = (path for path in folder.rglob("*.[mM][aA][tT]") if path.is_file())
    return sorted(
        path
        for path in paths
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


@dataclasses.dataclass(frozen=True)
class Holdout:
    """Named bearings to train on and to test on."""

    name: str
    train: tuple[str, ...]
    test: tuple[str, ...]


def lessmeier_artificial_to_real() -> list[Holdout]:
    train = "K002 KA01 KA05 KA07 KI01 KI05 KI07"
    test = "K001 KA04 KA15 KA16 KA22 KA30 KI14 KI16 KI17 KI18 KI21"
    return [Holdout("artificial_to_real", tuple(train.split()), tuple(test.split()))]


def lessmeier_real_damage() -> list[Holdout]:
    rows = [
        ("K001", "KA04", "KI04"),
        ("K002", "KA15", "KI14"),
        ("K003", "KA16", "KI16"),
        ("K004", "KA22", "KI18"),
        ("K005", "KA30", "KI21"),
    ]
    return [
        Holdout(
            "rows_" + "_".join(str(rows.index(row) + 1) for row in test),
            tuple(code for row in rows if row not in test for code in row),
            tuple(code for row in test for code in row),
        )
        for test in itertools.combinations(rows, 2)
    ]


LESSMEIER = {
    "artificial_to_real": lessmeier_artificial_to_real,
    "real_damage": lessmeier_real_damage,
}
