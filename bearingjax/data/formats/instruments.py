"""The formats of recorders and analysers: WAV, TDMS and UFF 58."""

import warnings
from pathlib import Path

import numpy as np

from bearingjax.data.channels import Channel, Contents, check_size, columns_of
from bearingjax.data.clocks import simplest_within
from bearingjax.errors import InputError, require


def read_wav(path: Path) -> Contents:
    from scipy.io import wavfile

    check_size(path.stat().st_size // 4)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", wavfile.WavFileWarning)  # Metadata chunks.
        # A recorder that writes to a pipe cannot know the length, and claims the largest.
        cut_short = f"Reached EOF(?!.*expected {2**32 - 1 + 8} )"
        warnings.filterwarnings("error", cut_short, wavfile.WavFileWarning)
        rate_hz, values = wavfile.read(path)
    channels = columns_of("", values, time_axis=0)
    for channel in channels:
        channel.rate_hz = float(rate_hz)
    return Contents(path.name, channels)


def read_tdms(path: Path) -> Contents:
    nptdms = require("nptdms", extra="formats", purpose="reading TDMS")
    channels = []
    # From a stream, so that a stale .tdms_index beside the file is not consulted.
    with path.open("rb") as stream, nptdms.TdmsFile.open(stream) as tdms:
        if tdms.file_status.incomplete_final_segment:
            raise InputError("its last segment is cut short. Copy or export it again.")
        stored = [each for group in tdms.groups() for each in group.channels() if len(each)]
        check_size(sum(len(each) for each in stored))
        for each in stored:
            name = each.name if len(tdms.groups()) == 1 else f"{each.group_name}.{each.name}"
            values, unit = each[:], str(each.properties.get("unit_string", ""))
            if values.dtype.kind == "M":
                values, unit = (values - values[0]) / np.timedelta64(1, "s"), "s"
            step = each.properties.get("wf_increment")
            # LabVIEW writes an increment of 1 for data that has no timing.
            rate_hz = simplest_within(1 / step, 1e-9) if step and step != 1 else None
            if values.dtype.kind in "fiu":
                channels.append(Channel(name, values, each.group_name, unit, rate_hz))
    return Contents(path.name, channels)


def read_uff(path: Path) -> Contents:
    pyuff = require("pyuff", extra="formats", purpose="reading UFF")
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - 4096, 0))
        if not stream.read().rstrip(b" \r\n\x1a\0").endswith(b"  -1"):
            raise InputError("its last record is cut short, or it is no UFF file. Export it again.")
    uff = pyuff.UFF(str(path))
    positions = [index for index, kind in enumerate(uff.get_set_types()) if kind == 58]
    headers = [uff.read_sets(index, header_only=True) for index in positions]
    check_size(sum(header["num_pts"] for header in headers))
    channels = []
    for index, header in zip(positions, headers, strict=True):
        # Function type 1 is a time response and 0 unspecified; abscissa type 18 is frequency.
        if header["func_type"] not in (0, 1) or header["abscissa_spec_data_type"] == 18:
            continue
        record = uff.read_sets(index)
        if np.iscomplexobj(record["data"]):
            continue
        name = str(record["id1"]).strip()
        if name in ("", "NONE") or sum(other["id1"] == header["id1"] for other in headers) > 1:
            name = str(index)
        channel = Channel(name, record["data"], unit=record["ordinate_axis_units_lab"])
        if record["abscissa_spacing"]:
            # The format keeps six digits of the step.
            channel.rate_hz = simplest_within(1 / record["abscissa_inc"], 5e-6)
        else:
            channels.append(Channel(f"time {name}", record["x"], unit="s", role="time"))
        channels.append(channel)
    if headers and not channels:
        raise InputError("it holds a spectrum, not a waveform. Export the time record.")
    return Contents(path.name, channels)
