"""Files as data archives, R and survey tools publish them."""

import polars as pl
import pytest

import gainwise as gw
from tests.internals import collecting
from tests.support import loans
from tests.tables.forms import saved, text_of, workbook

GAINS = "true class,decline,approve\ngood,0,2\nbad,0,-3\n"
NAMES = ["debt", "region", "amount", "outcome"]
ROWS = loans(120).select(NAMES).rows()


@pytest.fixture(params=["csv", "xlsx"])
def save(request, tmp_path):
    if request.param == "csv":
        return lambda rows: saved(tmp_path, text_of(rows))
    return lambda rows: workbook(tmp_path, {"Data": rows})


@pytest.fixture
def fit(cli, tmp_path):
    gains = saved(tmp_path, GAINS, "gains.csv")
    return lambda path, *flags: cli("fit", path, "--gains", gains, "--model", "naive", "--folds", 0, *flags)


@pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")
def test_a_file_with_no_header_is_refused_until_the_flag_says_so(save, fit):
    refused = fit(save(ROWS), "--truth", "good")
    assert refused.status == 2
    assert "looks like a case" in refused.err
    assert "--no-header" in refused.err
    assert fit(save(ROWS), "--no-header", "--truth", "column_4", "--json").json["cases"] == len(ROWS)
    assert gw.read_cases(save([["Loans of 2024"], [], *ROWS]), no_header=True).rows() == ROWS


@pytest.mark.parametrize(
    "rows",
    [
        [[0.31, 12, 1], [0.2, 15, 0], [0.5, 9, 1]],
        [["x", "red", "e"], ["b", "red", "p"], ["x", "blue", "e"]],
        [["2024-01-05", "north", 3], ["2024-01-06", "north", 4], ["2024-01-07", "west", 8]],
    ],
    ids=["numbers", "categories", "dates"],
)
def test_a_first_row_like_the_others_is_never_taken_for_names(save, rows):
    with pytest.raises(gw.InputError, match="--no-header"):
        gw.read_cases(save(rows))
    assert gw.read_cases(save(rows), no_header=True).shape == (3, 3)
    assert gw.read_cases(save(rows), header_row=1).shape == (2, 3)


@pytest.mark.parametrize("names", [["0", "1", "2"], ["2022", "2023", "2024"], ["id", "7", "3"]])
def test_numbers_can_be_names(save, names):
    with collecting() as notes:
        assert gw.read_cases(save([names, [5, 0.5, 9], [6, 0.25, 1], [7, 0.75, 4]])).columns == names
    assert ["--no-header" in note for note in notes] == [True] * names[0].isdigit()


def test_two_header_rows(save, fit):
    path = save([["X1", "X2", "X3", "Y"], NAMES, *ROWS])
    assert "--header-row 2" in fit(path, "--truth", "outcome").err
    assert fit(path, "--truth", "outcome", "--header-row", 2, "--json").json["cases"] == len(ROWS)
    assert fit(path, "--truth", "Y", "--json").json["cases"] == len(ROWS)


@pytest.mark.parametrize("units", [["ratio", "", "EUR", ""], ["[-]", "[name]", "[€]", "[class]"], ["", "", "USD", ""]])
def test_a_row_of_units_is_not_a_case(save, fit, cli, units):
    assert fit(save([NAMES, *ROWS]), "--truth", "outcome", "-o", "rule.json").status == 0
    clean = cli("explain", save([NAMES, *ROWS]), "--rule", "rule.json", "--row", 5, "--json").json
    ran = cli("explain", save([NAMES, units, [], *ROWS]), "--rule", "rule.json", "--row", 5, "--json")
    assert "left out row 2" in ran.err
    assert ran.json | {"notes": []} == clean | {"notes": []}


def test_a_slip_in_the_first_case_is_not_taken_for_units(save):
    with pytest.raises(gw.InputError, match='row 2: "high" is not a number'):
        gw.read_cases(save([NAMES, ["high", *ROWS[0][1:]], *ROWS]))


@pytest.mark.parametrize(
    "text",
    [
        "size town n\n1.5 Bonn 3\n-2.25 Ulm 10\n",
        "  size  town   n\r\n  1.50  Bonn   3 \r\n -2.25  Ulm   10 \r\n",
        'size town n\n1,5 "Bonn" 3\n-2,25 "Ulm" 10\n',
        "Towns in a sample\n\nsize town n\n1.5 Bonn 3\n-2.25 Ulm 10\n",
    ],
    ids=["single", "aligned", "decimal commas", "title"],
)
@pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")
def test_spaces_as_separator(tmp_path, text):
    assert gw.read_cases(saved(tmp_path, text)).to_dict(as_series=False) == {
        "size": [1.5, -2.25],
        "town": ["Bonn", "Ulm"],
        "n": [3, 10],
    }


def test_spaces_inside_the_values_of_one_column_do_not_part_them(tmp_path):
    assert gw.read_cases(saved(tmp_path, "home town\nNew York\nSan Jose\n")).shape == (2, 1)


@pytest.mark.parametrize(
    "text",
    [
        '"size" "town" "ok"\n"1" 1.5 "Bad \\"Ems\\"" TRUE\n"2" NA "Ulm" FALSE\n',
        '"size"\t"town"\t"ok"\n"1"\t1.5\t"Bad ""Ems"""\tTRUE\n"2"\tNA\t"Ulm"\tFALSE\n',
        '"","size","town","ok"\n"1",1.5,"Bad ""Ems""",TRUE\n"2",NA,"Ulm",FALSE\n',
        '"";"size";"town";"ok"\n"1";1,5;"Bad ""Ems""";TRUE\n"2";NA;"Ulm";FALSE\n',
    ],
    ids=["write.table", "write.table with tabs", "write.csv", "write.csv2"],
)
@pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")
def test_text_as_r_writes_it(tmp_path, text):
    frame = gw.read_cases(saved(tmp_path, text))
    assert frame.columns == ["unnamed_1", "size", "town", "ok"]
    assert frame.rows() == [(1, 1.5, 'Bad "Ems"', True), (2, None, "Ulm", False)]


def test_a_label_in_apostrophes_is_kept_as_written(cli, tmp_path):
    path = saved(tmp_path, "score,class\n" + "0.9,'-1'\n0.2,'+1'\n0.7,'-1'\n0.8,'+1'\n" * 5)
    assert set(gw.read_cases(path)["class"]) == {"'-1'", "'+1'"}
    found = cli("roc", path, "--truth", "class", "--score", "score", "--positive", "'-1'", "--json").json
    assert found["positive"] == "'-1'"


@pytest.mark.parametrize("top", [">4", "> 4", "4+", "5 or more", "more than 4", "≥5"])
def test_a_top_coded_number_keeps_its_order(tmp_path, top):
    counts = ["<1", "1", "2", "3", "4", top] * 30
    outcomes = ["bad" if count == top or at % 11 == 0 else "good" for at, count in enumerate(counts)]
    cases = pl.DataFrame({"late": counts, "outcome": outcomes})
    gains = gw.read_gains(saved(tmp_path, GAINS, "gains.csv"))
    rule = gw.fit(saved(tmp_path, cases.write_csv()), truth="outcome", gains=gains, model="naive", folds=0)
    assert any("censored numbers keep their order" in note for note in rule.notes)
    assert rule.decide({"late": ["0", "4", top, "9"]}).action.to_list() == ["approve", "approve", "decline", "decline"]


@pytest.mark.parametrize("periods", [["Dec-11", "Jan-12"], ["11-Dec", "12-Jan"], ["03/2024"], ["Q1 2024", "2024Q2"]])
def test_months_that_are_read_as_categories_get_a_note(tmp_path, periods):
    rows = [["issued", "outcome"], *([period, outcome] for period in periods * 20 for outcome in ("good", "bad"))]
    gains = gw.read_gains(saved(tmp_path, GAINS, "gains.csv"))
    with collecting() as notes:
        gw.fit(saved(tmp_path, text_of(rows)), truth="outcome", gains=gains, model="naive", folds=0)
    assert any('"issued"' in note and "write them like 2024-01" in note for note in notes)
