import pytest

from reviews.intake.numbers import parse


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *[
            (t, "1234.56")
            for t in ("1,234.56", "1.234,56", "1 234,56", "1\u202f234.56", "1'234.56")
        ],
        *[(t, "-5.10") for t in ("\u22125,10", "- 5.10", " -5.10\u200b")],
        ("1,234,567", "1234567"),
        ("1.234.567", "1234567"),
        ("7,08,000.00", "708000.00"),
        ("1 234", "1234"),
        ("0,275", "0.275"),
        ("01.234", "1.234"),
        ("1234,500", "1234.500"),
        (".5", "0.5"),
    ],
)
def test_reads_numbers_as_typed_and_keeps_their_digits(typed, meant):
    assert str(parse(typed)) == meant


@pytest.mark.parametrize("typed", ["1,234", "1.234", "-12,500"])
def test_refuses_an_ambiguous_mark(typed):
    with pytest.raises(ValueError, match="ambiguous"):
        parse(typed)


@pytest.mark.parametrize("typed", ["", "-", "1e3", "NaN", "1,23,4", "1.234.56", "12 34", "$5"])
def test_refuses_what_is_no_number(typed):
    with pytest.raises(ValueError, match="Not a number"):
        parse(typed)
