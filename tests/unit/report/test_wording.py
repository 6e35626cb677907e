import pytest

from hemocal.report import wording


@pytest.mark.parametrize(
    ("value", "spread", "text"),
    [
        (4049.54, 199, "4,050"),
        (129.867, 2.5, "129.9"),
        (129.867, 0.14, "129.87"),
        (129.867123, 1e-12, "129.87"),
        (0.99996, None, "1.00"),
        (-2.118e-5, 4.7e-6, "-2.12e-5"),
        (3.2e9, None, "3.20e9"),
        (0, 1, "0"),
        (None, 1, "\N{EN DASH}"),
    ],
)
def test_a_number_has_the_digits_that_its_spread_calls_for(value, spread, text):
    assert wording.number(value, spread) == text


def test_a_probability_from_draws_is_never_called_certain():
    assert list(map(wording.percent, (0, 0.16, 1))) == ["under 1%", "16%", "over 99%"]


@pytest.mark.parametrize(
    ("names", "text"), [("a", "a"), ("abc", "a, b and c"), ("abcdefg", "a, b, c, d and 3 more")]
)
def test_long_lists_are_cut_short(names, text):
    assert wording.listing(list(names)) == text
