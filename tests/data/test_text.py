import numpy as np
import pytest

import bearingjax
from bearingjax import InputError

VALUES = np.random.default_rng(0).normal(size=(2, 300)).round(5)


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "log"
    path.write_bytes(text.encode(encoding))
    return bearingjax.read(path)


def waveform(tmp_path, text, rate_hz=None):
    contents = read(tmp_path, text)
    return contents.waveform(contents.select(), rate_hz)


def lines(times=None, header="time,x,y"):
    times = np.arange(300) / 8000 if times is None else times
    return [header, *(f"{t:.9g},{x},{y}" for t, x, y in zip(times, *VALUES, strict=True))]


@pytest.mark.parametrize("seed", range(300))
def test_any_way_of_saving_gives_the_same_numbers(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def maybe(odds=0.3):
        return rng.random() < odds

    values = (rng.normal(size=(rng.integers(1, 4), 120)) * 10.0 ** rng.integers(-2, 3)).round(6)
    delimiter = str(rng.choice([",", ";", "\t", " ", "   ", ", ", "|"]))
    comma, timed, named = "," not in delimiter and maybe(), maybe(0.6), maybe(0.7)
    form = str(rng.choice(["{:.6f}", "{:.9e}", "{:+.6f}"]))
    columns = [np.arange(120) / 12_800] * timed + list(values)
    forms = ["{:.9f}"] * timed + [form] * len(values)
    rows = [[f.format(v) for f, v in zip(forms, row, strict=True)] for row in np.array(columns).T]
    rows = [[cell.replace(".", ",") if comma else cell for cell in row] for row in rows]
    if len(columns) > 1 and maybe():
        rows[0] += ["gain", "10"]
    header = [["Time"] * timed + [f"ch{index}" for index in range(len(values))]] * named
    header += [["s"] * timed + ["m/s²"] * len(values)] * (named and maybe())
    rows = header + rows
    if delimiter.strip(" ") and maybe(0.15):
        rows = [[f'"{cell}"' for cell in row] for row in rows]
    trailing = delimiter if maybe() else ""
    text = [delimiter.join(row) + trailing for row in rows]
    if maybe():
        text.insert(int(rng.integers(5, 100)), str(rng.choice(["", delimiter * len(columns)])))
    text = ["Pump 4 drive end", ""] * maybe() + text + [""] * int(rng.integers(3))
    encoding = str(rng.choice(["utf-8", "utf-8-sig", "cp1252", "utf-16"]))
    contents = read(tmp_path, str(rng.choice(["\n", "\r\n"])).join(text), encoding)
    chosen = contents.select()
    np.testing.assert_allclose([each.values for each in chosen], values, rtol=1e-9, atol=1e-12)
    assert chosen[0].rate_hz == (12_800 if timed else None)
    if named:
        assert [each.name for each in chosen] == [f"ch{index}" for index in range(len(values))]


@pytest.mark.parametrize(
    ("header", "times", "rate_hz"),
    [
        ("t [ms]", np.arange(300) / 8, 8000),
        ("timeMs", np.arange(300) / 8, 8000),
        ("Time (min)", np.arange(300) / 480_000, 8000),
        ("time_us", 10**6 + np.arange(300) * 125, 8000),
        ("Time", (np.arange(300) / 25_600).round(6), 25_600),
        ("time", np.arange(300) / 8, None),
        ("time", np.arange(300), None),
        ("sample", np.arange(300), None),
        ("", np.arange(300), None),
    ],
)
def test_the_rate_comes_from_a_clock_only_where_its_unit_is_clear(tmp_path, header, times, rate_hz):
    chosen = read(tmp_path, "\n".join(lines(times, f"{header},x,y"))).select()
    assert [(each.name, each.rate_hz) for each in chosen] == [("x", rate_hz), ("y", rate_hz)]


def test_time_stamps_give_the_rate_across_midnight(tmp_path):
    stamps = np.datetime64("2024-01-02T23:59:59.98") + np.arange(300) * np.timedelta64(125, "us")
    text = "\n".join(["stamp,x", *(f"{t},{x}" for t, x in zip(stamps, VALUES[0], strict=True))])
    assert waveform(tmp_path, text)[1] == 8000


@pytest.mark.parametrize("row", [1, 2, 150, 300])
@pytest.mark.parametrize(("cell", "message"), [("ERR", "'ERR' where a number"), ("", "missing")])
def test_a_bad_cell_is_never_skipped(tmp_path, row, cell, message):
    text = lines()
    time, _, y = text[row].split(",")
    text[row] = f"{time},{cell},{y}"
    with pytest.raises(InputError, match=message):
        waveform(tmp_path, "\n".join(text))


def test_a_bad_first_cell_is_not_taken_for_a_header(tmp_path):
    text = lines()
    text[1] = "#DIV/0!" + text[1][1:]
    with pytest.raises(InputError, match="line 2 has '#DIV/0!'"):
        waveform(tmp_path, "\n".join(text))


def test_a_gap_in_time_is_refused(tmp_path):
    text = lines()
    del text[100:110]
    with pytest.raises(InputError, match="1 gaps or jumps, the first after sample 99"):
        waveform(tmp_path, "\n".join(text))


@pytest.mark.parametrize(("rate_hz", "periodic"), [(25_600, True), (25_600, False), (1000, False)])
def test_frequent_missing_rows_do_not_lower_the_rate(tmp_path, rate_hz, periodic):
    rows = np.arange(3000)
    kept = rows[rows % 25 > 0] if periodic else rows[np.random.default_rng(0).random(3000) > 0.05]
    contents = read(
        tmp_path, "time,x\n" + "".join(f"{n / rate_hz},{np.sin(n * n)}\n" for n in kept)
    )
    assert (contents.select()[0].rate_hz, "gaps" in contents.gaps) == (rate_hz, True)


def test_a_clock_in_whole_milliseconds_is_not_taken_for_gaps(tmp_path):
    text = "millis,x\n" + "".join(f"{n * 5 // 4},{np.sin(n * n)}\n" for n in range(3000))
    assert waveform(tmp_path, text)[1] == 800


def test_a_lone_column_keeps_its_missing_values(tmp_path):
    with pytest.raises(InputError, match="10 missing"):
        waveform(tmp_path, "x\n" + '0.5\n-0.25\n""\n1.5\n' * 10, 1)


def test_names_alone_do_not_cost_a_sensor_its_role(tmp_path):
    noise = np.random.default_rng(0).normal(2048, 40, (200, 3)).round()
    text = "acc_attached,shock_pulse,high_speed_shaft,label\n" + "".join(
        f"{a},{b},{c},2\n" for a, b, c in noise
    )
    assert [each.role for each in read(tmp_path, text).channels] == ["sensor"] * 3 + ["label"]


@pytest.mark.parametrize(
    ("head", "row", "names"),
    [
        ("ADC values", "{a},{b}", ["0", "1"]),
        (",0,1", "{n},{a},{b}", ["0", "1"]),
        ("Rate,Samples\n12000,300\nx,y", "{a}.0,{b}.0", ["x", "y"]),
        ("Channels\t2\nDate\t2024/01/02\nX_Value\tx\ty", "\t{a}\t{b}", ["x", "y"]),
    ],
)
def test_loggers_layouts(tmp_path, head, row, names):
    counts = (500 + 40 * VALUES).astype(int)
    text = "\n".join([head, *(row.format(n=n, a=a, b=b) for n, (a, b) in enumerate(counts.T))])
    chosen = read(tmp_path, text).select()
    assert {each.name: each.values.tolist() for each in chosen} == dict(
        zip(names, counts.tolist(), strict=True)
    )


@pytest.mark.parametrize(
    ("head", "row", "message"),
    [
        ("sample,x", lambda n, x: f"{n + 9 * (n > 99)},{x}", "counter sample has 1 gaps"),
        ("time,axis,x", lambda n, x: f"{n // 3 / 12e3},{'xyz'[n % 3]},{x}", "repeats its times"),
        ("", lambda n, x: f"10:11:12.000 -> {x},{x}", "text and a number in one cell"),
    ],
)
def test_tables_that_would_be_misread_are_refused(tmp_path, head, row, message):
    with pytest.raises(InputError, match=message):
        waveform(tmp_path, "\n".join([head, *(row(*each) for each in enumerate(VALUES[0]))]), 1)


def test_an_oscilloscope_s_settings_beside_its_first_rows(tmp_path):
    settings = ["Record Length,300,Points", "Source,CH1,"] + [",,"] * 298
    text = "\n".join(
        f"{s},{n / 8000},{x}," for n, (s, x) in enumerate(zip(settings, VALUES[0], strict=True))
    )
    signals, rate_hz = waveform(tmp_path, text)
    assert (signals.tolist(), rate_hz) == (VALUES[:1].astype("f").tolist(), 8000)


def test_a_stated_rate_must_agree_with_the_file(tmp_path):
    with pytest.raises(InputError, match="8000 Hz, but 12000 Hz was stated"):
        waveform(tmp_path, "\n".join(lines()), 12_000)


def test_a_missing_rate_is_never_guessed(tmp_path):
    with pytest.raises(InputError, match="does not state its sampling rate"):
        waveform(tmp_path, "\n".join(map(str, VALUES[0])))


def test_one_decimal_or_two_integers_is_named_as_ambiguous(tmp_path):
    with pytest.raises(InputError, match="decimal comma or two whole numbers"):
        read(tmp_path, "12,5\n17,25\n3,75\n" * 10)


@pytest.mark.parametrize("header", ["0,1", "1,2", "0"])
def test_a_header_of_column_numbers_is_not_data(tmp_path, header):
    values = VALUES[: header.count(",") + 1]
    text = "\n".join([header, *(",".join(map(str, row)) for row in values.T)])
    np.testing.assert_array_equal(waveform(tmp_path, text, 1)[0], values.astype("f"))


def test_thousands_separators_and_a_footer(tmp_path):
    contents = read(tmp_path, "a;b\n" + "1.234,5;-2,25\n987,5;12.000,75\n" * 5 + "End of log")
    assert [each.values[:2].tolist() for each in contents.channels] == [
        [1234.5, 987.5],
        [-2.25, 12000.75],
    ]
    assert "footer" in contents.notes[0]


def test_tachometers_and_clocks_are_not_sensors(tmp_path):
    count = np.arange(4000)
    table = np.c_[count, np.sin(count**1.5), 5.0 * (count % 400 < 20), 1500 + np.sin(count / 99)]
    text = "n,a,b,Speed\n" + "\n".join(",".join(map(str, row)) for row in table)
    contents = read(tmp_path, text)
    assert [each.role for each in contents.channels] == ["index", "sensor", "tachometer", "speed"]
    with pytest.raises(InputError, match="index column, not a sensor"):
        contents.select(["n"])


@pytest.mark.parametrize(
    ("line", "rate_hz"),
    [
        ("Delta_X\t3.906250E-5\t3.906250E-5\t", 25_600),
        ("CH1V,t0 =-2.0,tInc = 8.333333e-05,", 12_000),
        ("# dt: 0,001000 s", 1000),
        ("Sample Rate,12.0kSa/s", 12_000),
        ("Delta_X\t0.000083", None),  # Too coarse: 11,976 to 12,121 Hz.
        ("Delta_X\t1.000000", None),  # What LabVIEW writes when it knows no rate.
        ("Sample Interval,0.001000,ms", None),
    ],
)
def test_a_stated_interval_gives_the_rate_only_if_it_is_exact(tmp_path, line, rate_hz):
    contents = read(tmp_path, "\n".join([line, "acc", *map(str, VALUES[0])]))
    assert contents.select()[0].rate_hz == rate_hz


@pytest.mark.parametrize("form", ["0 days 00:00:00.{:09d}", "1709287872{:09d}"])
def test_a_data_frame_s_clocks(tmp_path, form):
    rows = [f"{form.format(125_000 * row)},{value}" for row, value in enumerate(VALUES[0])]
    assert waveform(tmp_path, "\n".join(["timestamp,acc", *rows]))[1] == 8000


def test_a_spectrum_is_refused_but_an_inverter_s_ramp_is_not(tmp_path):
    with pytest.raises(InputError, match="is a spectrum along 'Frequency"):
        read(tmp_path, "\n".join(lines(np.arange(300) / 4, "Frequency (Hz),x,y")))
    rows = [f"{row},{20 + at / 100}" for at, row in enumerate(lines()[1:])]
    assert len(read(tmp_path, "\n".join(["time,x,y,Frequency (Hz)", *rows])).select()) == 2


@pytest.mark.parametrize(
    ("header", "names"), [("time,Acc,Temp (C)", ["Acc"]), ("time,temp,temp2", ["temp", "temp2"])]
)
def test_a_temperature_beside_a_waveform_is_left_out(tmp_path, header, names):
    contents = read(tmp_path, "\n".join(lines(header=header)))
    assert [each.name for each in contents.select()] == names


def test_units_in_the_cells(tmp_path):
    rows = [
        f"{at / 8:g} ms;{x} m/s²;{y};ok".replace(".", ",") for at, (x, y) in enumerate(VALUES.T)
    ]
    signals, rate_hz = waveform(tmp_path, "\n".join(["Time;x;y;remark", *rows]))
    assert (signals.tolist(), rate_hz) == (VALUES.astype("f").tolist(), 8000)
    rows[200] = "25 ms;3 mm/s²;1;ok"
    with pytest.raises(InputError, match="line 202 has '3 mm/s²'"):
        read(tmp_path, "\n".join(["Time;x;y;remark", *rows]))
