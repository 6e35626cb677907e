import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import DEMO_CASE, PRESSURES, RIGHT, ROOT, problem

from hemocal import HemocalError
from hemocal.settings.reading import read_yaml, validate
from hemocal.settings.units import convert

DEMO_TEXT = (ROOT / "config" / "config.yaml").read_text()
CASE = {"high": str(DEMO_CASE / "solver.xml")}


def read(tmp_path, text):
    (tmp_path / "config.yaml").write_bytes(text.encode())
    return validate(read_yaml(tmp_path / "config.yaml"))


@pytest.mark.parametrize(
    ("text", "kind", "expected"),
    [
        ("120", "pressure", 120),
        ("13.3322 kPa", "pressure", 100),
        ("133322 dyn/cm^2", "pressure", 100),
        ("1.33322D5 dynes/cm²", "pressure", 100),
        ("100mm Hg", "pressure", 100),
        ("6 l/min", "flow", 100),
        ("45 %", "fraction", 0.45),
        ("1 WU", "resistance", 79.9932),
    ],
)
def test_units(text, kind, expected):
    assert convert(text, kind) == pytest.approx(expected)


def test_a_file_from_windows_reads_the_same(tmp_path):
    assert read(tmp_path, "\ufeff" + DEMO_TEXT.replace("\n", "\r\n")) == read(tmp_path, DEMO_TEXT)


def test_yaml_quirks_change_no_value(tmp_path):
    text = (
        DEMO_TEXT.replace("std: 0.02", "std: 2e-2")
        .replace("seed: 1", "seed: 010")
        .replace("  right:", "  no:")
    )
    study = read(tmp_path, text)
    assert (study.seed, study.observations["no"].spread(0.45)) == (10, 0.02)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("observations:", "observation:", r"observation: unknown key. Did you mean 'observations'"),
        (
            "range: [0.5, 2]",
            "rnage: [0.5, 2]",
            r"parameters.C_total.rnage: unknown key. Did you mean 'range'",
        ),
        ("[0.5, 2]", "[2, 0.5]", r"parameters.C_total: The range \[2, 0.5\] is empty"),
        ("[0.5, 2]", "[0, 2]", r"parameters.C_total: The range must lie above 0"),
        ("[0.5, 2]", "[2, 3], prior: normal, mean: 1, std: 0.1", r"C_total: The range .* from `mean`"),
        (
            "[0.5, 2]",
            "[1200, 2600], prior: log-normal, mean: 1, std: 10%",
            r"C_total: The range .* from `mean`",
        ),
        ("value: 0.45", "value: 0,45", r"observations.right.45: .* decimal point"),
        ("value: 0.45", "value: 45", r"observations.right: .* write 45%"),
        ("130 mmHg", "130 L/min", r"observations.systolic: 'L/min' is not a unit of pressure"),
        ("130 mmHg", "173000", r"observations.systolic: .* Add its unit"),
        ("std: 0.02", "std: 0", r"observations.right: Give `std`"),
        ("statistic: max", "statistic: sistolic", r"observations.systolic: .* Did you mean 'systolic'"),
        ("  diastolic:", "  systolic:", r"line \d+: 'systolic' appears twice"),
        ("max_runs: 5", "max_runs: 1", r"design: `max_runs` \(1\) is below"),
        ("runs: 2", "runs: 1000000", r"design.runs: .* less than or equal to 20000"),
        ("[low]", "[b]", r"methods: .* Did you mean 'B'"),
        ("  runs:", "\truns:", r"line \d+: .* spaces, not tabs"),
    ],
)
def test_a_slip_gives_one_message_with_key_and_mend(tmp_path, old, new, message):
    with pytest.raises(HemocalError, match=message) as caught:
        read(tmp_path, DEMO_TEXT.replace(old, new, 1))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"models": {"low": "nowhere.json"}}, r"models.low: there is no file"),
        ({"models": {"high": "no.such:function"}}, r"models.high: cannot load"),
        ({"models": CASE}, r"design.runs: say how often"),
        ({"models": CASE, "design": {"runs": 2}, "methods": ["A"]}, r"methods: 'A' needs a cheap"),
        (
            {"models": CASE, "design": {"runs": 3}, "methods": ["B"]},
            r"methods: 'B' needs a budget of at least 4",
        ),
        ({"methods": ["C"]}, r"methods: 'C' needs `models.high`"),
        (
            {"parameters": {"R": {"scale": "resistance", "outlets": ["cap_rigth_iliac"], "range": [1, 2]}}},
            rf"parameters.R.outlets: there is no outlet .* Did you mean '{RIGHT}'",
        ),
        (
            {"parameters": {"R": {"scale": "resistence", "range": [1, 2]}}},
            r"parameters.R.scale: .* 'resistance'",
        ),
        ({"parameters": {"P": {"scale": "Pd", "range": [1, 2]}}}, r"parameters.P: .* Use `set`"),
        (
            {"observations": {"p": PRESSURES["systolic"] | {"pressure": "inlt"}}},
            r"observations.p.pressure: .*'inlet'",
        ),
        (
            {"observations": {"p": PRESSURES["systolic"] | {"value": None}}},
            r"observations: none has a `value`",
        ),
        ({"correlations": [["systolic", "diastole", 0.5]]}, r"correlations: .* 'diastolic'"),
    ],
)
def test_names_are_checked_against_the_models(tmp_path, sections, message):
    with pytest.raises(HemocalError, match=message):
        problem(tmp_path, **sections)


def test_aliases_that_unfold_without_end_are_refused(tmp_path):
    with pytest.raises(HemocalError, match="limit"):
        read(tmp_path, "models: &a [*a, *a]")


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.integers(0, len(DEMO_TEXT)),
    st.integers(0, 12),
    st.text("{}[]:,-&*!%# \n\t\"'?|>.e019az~\x00", max_size=4),
)
def test_a_damaged_study_file_is_read_or_refused(tmp_path_factory, start, length, insert):
    try:
        study = read(tmp_path_factory.getbasetemp(), DEMO_TEXT[:start] + insert + DEMO_TEXT[start + length :])
    except HemocalError as error:
        assert re.search(r"\S: |must hold", str(error))
    else:
        assert all(lower < upper for lower, upper in (p.bounds for p in study.parameters.values()))
