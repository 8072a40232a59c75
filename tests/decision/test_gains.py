import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gainwise as gw
from gainwise._core.expression import columns_of, compute
from gainwise._core.formula import parse_formula
from tests.support import loan_gains, noted, refused


def table(rows, actions="xyzw"):
    return {name: dict(zip(actions, row, strict=False)) for name, row in zip("abc", rows, strict=False)}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.2 * amount - 40", 160),
        ("-amount / 4 / 5", -50),
        ("2 - 3 - amount", -1001),
        ("-(1 + `loan term`) * 2", -14),
        ("min(amount, 300, 400) + MAX(0; -`loan term`)", 300),
        ("2% * amount + 1/4", 20.25),
        ("\N{MINUS SIGN}1e-2 * amount", -10),
    ],
)
def test_formulas(text, value):
    amounts = {"amount": np.array([1000.0]), "loan term": np.array([6.0])}
    assert compute(parse_formula(text, "here"), amounts) == pytest.approx([value])


@pytest.mark.parametrize(
    "cell",
    [
        "",
        None,
        float("nan"),
        "1 +",
        "(1",
        "2 amount",
        "amount // 2",
        "open('x')",
        "a.b",
        "1/0",
        "min(1)",
        "1e999",
        True,
    ],
)
def test_a_bad_cell_names_its_place(cell):
    with pytest.raises(gw.InputError, match='class "b", action "x"'):
        gw.Gains(table([[1, 0], [cell, 1]]))


@pytest.mark.parametrize("cell", ["(" * 60 + "1" + ")" * 60, "-" * 900 + "1", "+".join("a" * 400), "1" + " " * 3000])
def test_a_formula_past_the_limits_is_refused(cell):
    with pytest.raises(gw.InputError, match="at most"):
        gw.Gains(table([[1, 0], [cell, 1]]))


@given(st.text("01.9e%+-*/(),;` aminx", max_size=25) | st.text(max_size=25))
def test_any_text_gives_a_formula_or_an_input_error(text):
    try:
        formula = parse_formula(text, "here")
    except gw.InputError as error:
        formula, message = None, str(error)
    if formula is None:
        assert message.startswith("here: ")
    else:
        assert np.size(compute(formula, dict.fromkeys(columns_of(formula), np.ones(1)))) == 1


ARITHMETIC = st.recursive(
    st.sampled_from(["a", "b", "2", "0.5"]),
    lambda inner: st.builds(
        str.format, st.sampled_from(["{}+{}", "{}-{}", "{}*{}", "-({}-{})", "min({},{})"]), inner, inner
    ),
    max_leaves=10,
)


@given(ARITHMETIC)
def test_formulas_agree_with_python(text):
    found = compute(parse_formula(text, "here"), {"a": np.float64(3), "b": np.float64(-7)})
    assert found == pytest.approx(eval(text, {"a": 3, "b": -7}))


def test_a_missing_cell_is_never_zero():
    with pytest.raises(gw.InputError, match='class "b", action "y": the cell is empty'):
        gw.Gains({"a": {"x": 1, "y": 0}, "b": {"x": 0}})


def test_rows_are_matched_by_name():
    assert gw.Gains({"a": {"x": 1, "y": 0}, "b": {"y": 3, "x": -2}}).to_dict() == table([[1, 0], [-2, 3]])


def test_losses_come_back_as_gains():
    losses = gw.Gains.from_losses(table([[0, 1], ["amount - 1", 0]]))
    assert losses.to_dict() == table([[0, -1], ["-(amount - 1)", 0]])
    assert gw.Gains(losses.to_dict()) == losses
    assert 'is "b", the action "x" costs amount - 1' in str(losses)


def used(gains):
    return gw.decide({gains.classes[0]: [0.5]}, gains)


def test_an_action_beaten_only_by_a_mixture_is_never_best():
    assert noted(used(gw.Gains(table([[1, 0, 0.4], [0, 1, 0.4]]))), '"z" is never better')


def test_an_action_that_is_best_in_a_narrow_band_raises_no_warning():
    assert gw.Gains(table([[1, -6, -0.1666], [0, 1.4, 0.2335]])).actions == ("x", "y", "z")


@pytest.mark.parametrize("rows", [{"a": {"b": 1, "a": 0}, "b": {"b": 0, "a": 5}}, table([[0, 1], [5, 0]])])
def test_losses_passed_as_gains(rows):
    with refused("gains", "look like losses"):
        used(gw.Gains(rows))


def test_gains_passed_as_losses():
    with refused("gains", "look like gains"):
        used(gw.Gains.from_losses(table([[1, 0], [0, 2]], "ab")))


@pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")
@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        ([[1, 0], [0, 2]], [[13, 10], [-5, 1]], True),
        ([[1, 0], [0, 2]], [[2, 0], [0, 1]], False),
        ([[1, 0], [0, 2]], [[-1, 0], [0, -2]], False),
        ([[1, 0], [0, 2]], [[1, 0, -1], [0, 2, -1]], True),
        # Both switch at 1/4 and 3/4, though neither is a multiple of the other.
        ([[1, 0, -3], [-3, 0, 1]], [[1, 0, -6], [-3, 0, 2]], True),
        ([[1, 0, -3], [-3, 0, 1]], [[1, 0, -6], [-3, 0, 3]], False),
        ([["0.2 * v", 0], ["-0.6 * v", 0]], [[1, 0], [-3, 0]], True),
        ([["0.2 * v - 40", 0], ["-0.6 * v", 0]], [[1, 0], [-3, 0]], False),
    ],
)
def test_whether_two_tables_decide_alike(first, second, alike):
    first, second = gw.Gains(table(first)), gw.Gains(dict(reversed(table(second).items())))
    assert (first.decides_like(second), second.decides_like(first)) == (alike, alike)


def test_a_bare_dictionary_is_not_taken_for_gains():
    with pytest.raises(gw.InputError, match="gains or losses"):
        gw.decide({"bad": [0.1]}, loan_gains().to_dict())


def test_labels_stay_text_in_terminals_and_notebooks():
    gains = gw.Gains({"\x1b[31m[bold]": {"<b>": 1, "$y$": 0}, "b": {"<b>": -1, "$y$": 0}})
    assert r"\x1b[31m[bold]" in str(gains)
    assert "\x1b" not in str(gains)
    assert "&lt;b&gt;" in gains._repr_html_()
    assert "$y$" not in gains._repr_html_()
