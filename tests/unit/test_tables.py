import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hemocal import HemocalError
from hemocal.observations import column_in_unit
from hemocal.solvers.rcrt import rcrt_text, read_rcrt
from hemocal.tables import read_table

CLEAN = "time,pressure\n0,80.5\n0.25,120.25\n0.5,1e2\n"
RCRT = "2\n2\ncap_a\n100\n1.5D-4\n2000\n0 10\n1 10\n2\ncap_b\n50\n2e-4\n900\n0 0\n1 0\n"
examples = settings(max_examples=200, derandomize=True, deadline=None)
damage = st.tuples(st.integers(0, 70), st.integers(0, 5), st.text(',;\t \n"#.e-9x\x00', max_size=3))


def saved(folder, text):
    (folder / "file").write_bytes(text.encode())
    return folder / "file"


def columns(path):
    table = read_table(path)
    return np.array([table.numbers(table.index(name)) for name in ("time", "pressure")])


def damaged(text, start, length, insert):
    return text[:start] + insert + text[start + length :]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace("1e2", "1.0D+02"),
        CLEAN.upper().replace("PRESSURE", " Pressure (mmHg) "),
        "Patient 7, exported 2024-05-01\n\n" + CLEAN.replace("\n0.25", "\n,\n\n0.25"),
        CLEAN.replace("pressure\n", "pressure\n[s],[mmHg]\n"),
        "# " + CLEAN + "# the end\n",
        CLEAN.replace("\n", ",\n"),
        'time,pressure\n0,"80,5"\n"0,25","120,25"\n"0,5",100\n',
        "note,pressure,time\nrest,80.5,0\n,120.25,0.25\nlate,100,0.5\n",
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    np.testing.assert_array_equal(columns(saved(tmp_path, text)), [[0, 0.25, 0.5], [80.5, 120.25, 100]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time;pressure\n0;1,200\n1;1,350\n", "line 2: the comma in '1,200'"),
        ("time;pressure\n0,5;1.200\n1;980\n", "line 2: '1.200' has a point"),
        ("time,pressure\n0,5,80,5\n1,5,90,5\n", "line 2: 4 cells under 2 headings"),
        (CLEAN.replace("120.25", "12O.25"), "line 3: '12O.25' is not a number"),
        (CLEAN.replace("\n0.25", "\n#DIV/0!"), "line 3: '#DIV/0!' is not a number"),
        (CLEAN.replace("120.25", "120,25"), "line 3: 3 cells"),
        (CLEAN.replace("pressure", "presure"), "Did you mean 'presure'"),
        ("time,pressure\n", "no rows"),
    ],
)
def test_an_ambiguous_table_names_its_line(tmp_path, text, message):
    with pytest.raises(HemocalError, match=message):
        columns(saved(tmp_path, text))


@examples
@given(st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 2), min_size=1, max_size=6), st.sampled_from(",;\t "))
def test_a_table_round_trips(tmp_path_factory, rows, mark):
    text = "\n".join(mark.join(map(str, row)) for row in [("time", "pressure"), *rows])
    np.testing.assert_array_equal(columns(saved(tmp_path_factory.getbasetemp(), text)).T, rows)


@examples
@given(damage)
def test_a_damaged_table_is_read_or_refused(tmp_path_factory, edit):
    try:
        found = columns(saved(tmp_path_factory.getbasetemp(), damaged(CLEAN, *edit)))
    except HemocalError as error:
        assert "file" in str(error)
    else:
        assert not np.isinf(found).any()


def test_rcrt_in_both_dialects_and_round_trip(tmp_path):
    named = read_rcrt(saved(tmp_path, RCRT.replace("\n", "\r\n")))
    assert named[0] == ("cap_a", {"Rp": 100, "C": 1.5e-4, "Rd": 2000, "Pd": 10})
    unnamed = read_rcrt(saved(tmp_path, RCRT.replace("cap_a\n", "").replace("cap_b\n", "")))
    assert unnamed == [(None, values) for _, values in named]
    slots = {(name, key): value for name, values in named for key, value in values.items()}
    assert read_rcrt(saved(tmp_path, rcrt_text(["cap_a", "cap_b"], slots, 1.0))) == named


@examples
@given(damage)
def test_a_damaged_rcrt_is_read_or_refused(tmp_path_factory, edit):
    try:
        outlets = read_rcrt(saved(tmp_path_factory.getbasetemp(), damaged(RCRT, *edit)))
    except HemocalError as error:
        assert "file" in str(error)
    else:
        assert all(values["Rd"] > 0 and values["C"] > 0 for _, values in outlets)


def test_cells_in_percent_are_fractions_whatever_the_heading_says(tmp_path):
    (path := tmp_path / "runs.csv").write_text("R;right (%)\n1;44,5%\n2;50 %\n")
    assert column_in_unit(read_table(path), 1, "fraction") == pytest.approx([0.445, 0.5])
    path.write_text("R,right\n1,44.5%\n2,50\n")
    with pytest.raises(HemocalError, match="line 3: '50' lacks the %"):
        read_table(path).numbers(1)
