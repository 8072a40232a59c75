import asyncio
import hashlib
import json

import httpx
import numpy as np
import polars as pl
import pytest

import gainwise as gw
from gainwise._models.binning.bins import Bins
from gainwise._service.app import MAX_BODY_BYTES, MAX_EXPLAINED_CASES
from tests.internals import service_for
from tests.rules.handmade import awkward_cases, random_model, rule_of, scorecard
from tests.support import loan_gains

GAINS = gw.Gains(
    {
        "good": {"decline": 0, "approve": "0.2 * amount", "review": "0.15 * amount - 9000 / amount"},
        "bad": {"decline": 0, "approve": "-0.6 * amount", "review": "-0.1 * amount"},
    }
)
RULE = rule_of(random_model(2), GAINS)
CASE = {"debt": 0.3, "owner": True, "region": "south", "amount": 2000}
COIN = rule_of(
    scorecard((Bins("x", "boolean", edges=(0.5,)), [0] * 4)),
    loan_gains(),
    (0.3, [0]),
    (1, [1]),
    at_most={"review": 0.3},
)


def together(requests, rule=RULE, **options):
    """Each request is a method, a path and httpx's keywords. All arrive at once."""

    async def send():
        transport = httpx.ASGITransport(service_for(rule, on_average=True, **options))
        async with httpx.AsyncClient(transport=transport, base_url="http://service.test") as client:
            return await asyncio.gather(*(client.request(method, path, **more) for method, path, more in requests))

    return asyncio.run(send())


def posting(body, path="/decide"):
    return "POST", path, {"content": json.dumps(body) if isinstance(body, dict | list) else body}


def post(body, path="/decide", **options):
    return together([posting(body, path)], **options)[0]


def get(path, **options):
    return together([("GET", path, {})], **options)[0]


def test_answers_equal_decide_whether_alone_or_in_a_list():
    cases = awkward_cases()
    decided, rows = RULE.decide(cases), cases.to_dicts()
    assert decided.action.n_unique() == 3
    for answers in (post(rows * 2).json()[: len(rows)], [reply.json() for reply in together(map(posting, rows))]):
        assert [answer["action"] for answer in answers] == decided.action.to_list()
        for key in ("expected_gain", "expected_gains", "margin", "probabilities"):
            figures = pl.DataFrame([answer[key] for answer in answers]).to_numpy()
            np.testing.assert_allclose(figures.squeeze(), getattr(decided, key).to_numpy(), atol=1e-9)
        assert [answer["unseen"] for answer in answers] == [["region"] * (row["region"] == "mars") for row in rows]


def test_a_tie_goes_to_the_first_action_and_labels_keep_their_type():
    gains = gw.Gains({True: {7: 1, 3: 0}, False: {7: 0, 3: 1}})
    rule = rule_of(scorecard((Bins("code", "text", categories=("1", "2.5", "true")), [0, 0, 1, 2, 3])), gains)
    for values in ([None, "new"], [1, 4], [1.0, 2.5], [True, False]):
        answers, decided = post([{"code": value} for value in values], rule=rule).json(), rule.decide({"code": values})
        assert [answer["action"] for answer in answers] == decided.action.to_list()
        assert [answer["expected_gain"] for answer in answers] == pytest.approx(decided.expected_gain.to_list())
    assert post({"code": None}, rule=rule).json()["action"] == 7


def test_a_flag_takes_booleans_and_reports_any_other_number_as_unseen():
    rule = rule_of(scorecard((Bins("smoker", "number", edges=(0.5,), flag=True), [0, 0, -3, 3])), loan_gains())
    answers = post([{"smoker": value} for value in (False, True, 2)], rule=rule).json()
    assert [answer["action"] for answer in answers] == rule.decide({"smoker": [0, 1, 2]}).action.to_list()
    assert [answer["unseen"] for answer in answers] == [[], [], ["smoker"]]


def test_other_spellings_of_a_case_get_its_answer():
    spelled = {" Debt": " 0.30", "OWNER": "yes", "region": "South", "amount": "2e3", "patient": {"id": 1}}
    assert post(spelled).json() == post(CASE).json()
    assert post(CASE | {"debt": "N/A", "owner": ""}).json() == post(CASE | {"debt": None, "owner": None}).json()
    assert post([]).json() == []


def test_the_explanation_comes_on_request():
    assert "explanation" not in post(CASE).json()
    cases = [CASE, CASE | {"debt": None}]
    assert post(cases, "/decide?explain=true").json()[1]["explanation"] == RULE.explain(cases, row=1).to_dict()


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("debt", "secret"),
        ("debt", "1,234"),
        ("debt", ["secret"]),
        ("debt", 10**400),
        ("debt", float("inf")),
        ("owner", "secret"),
        ("owner", 2),
        ("region", {"secret": 1}),
        ("region", "secret\ud800"),
        ("amount", None),
        ("amount", 0),
        ("debt", ...),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_a_bad_field_is_named_and_its_value_goes_nowhere(field, value, caplog, capfd):
    bad = {name: given for name, given in (CASE | {field: value}).items() if given is not ...}
    alone, listed = together([posting(bad), posting([CASE, CASE, bad])])
    assert (alone.status_code, listed.status_code) == (422, 422)
    assert [fault["loc"] for fault in alone.json()["detail"]] == [["body", field]]
    assert [fault["loc"] for fault in listed.json()["detail"]] == [["body", 2, field]]
    assert listed.json()["detail"][0]["msg"].startswith(f'case 2, field "{field}": ')
    assert "secret" not in alone.text + listed.text + caplog.text + "".join(capfd.readouterr())


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"7", b"[null]", b"\xff\xfe\xfa", b"[" * 100_000, json.dumps(CASE)[:-1] + ', "debt": 1}'],
    ids=range(7),
)
def test_a_body_that_is_not_cases_is_refused(body):
    assert post(body).status_code == 422


def test_one_request_does_not_fail_for_another():
    replies = together([posting(CASE), posting([CASE | {"amount": 0}]), posting([CASE, CASE])])
    assert [reply.status_code for reply in replies] == [200, 422, 200]
    assert replies[1].json()["detail"][0]["loc"] == ["body", 0, "amount"]


def test_an_unforeseen_error_is_logged_without_its_message(monkeypatch, caplog):
    monkeypatch.setattr("gainwise._service.app.parse", lambda body: int(body))
    reply = post(CASE)
    assert (reply.status_code, "ValueError" in caplog.text) == (500, True)
    assert CASE["region"] not in caplog.text + reply.text


def test_an_oversize_request_is_refused_even_in_chunks():
    sent = []

    async def chunks():
        for _ in range(3 * MAX_BODY_BYTES >> 20):
            sent.append(2**20)
            yield b" " * 2**20

    assert post(chunks()).status_code == 413
    assert sum(sent) == MAX_BODY_BYTES + 2**20
    assert post(json.dumps(CASE).ljust(MAX_BODY_BYTES)).status_code == 200
    assert post(json.dumps(CASE).ljust(MAX_BODY_BYTES + 1)).status_code == 413
    assert post([CASE] * (MAX_EXPLAINED_CASES + 1), "/decide?explain=true").status_code == 413


def test_a_randomised_rule_draws_afresh():
    first, second = (post([{"x": True}] * 2000, rule=COIN).json() for _ in range(2))
    assert first != second
    assert {(answer["action"], answer["draw"] < 0.3) for answer in first} == {("review", True), ("decline", False)}
    assert np.mean([answer["action"] == "review" for answer in first]) == pytest.approx(0.3, abs=0.07)
    for answer in post([{"x": True}] * 20, "/decide?explain=true", rule=COIN).json():
        assert (answer["explanation"]["action"], answer["explanation"]["draw"]) == (answer["action"], answer["draw"])


def test_a_named_draw_gives_decides_actions():
    cases = [{"x": True, "u": u} for u in (0.0, 0.29, 0.3, 1.0)]
    answers = post(cases, rule=COIN, draw="u").json()
    assert [answer["action"] for answer in answers] == COIN.decide(cases, draw="u", on_average=True).action.to_list()
    for bad in ({"x": True}, {"x": True, "u": 1.5}):
        assert post(bad, rule=COIN, draw="u").json()["detail"][0]["loc"] == ["body", "u"]


def test_awkward_names_work_and_are_described():
    names = ["blood pressure (mm/Hg)", "_sa_private", "model_config", 'say "hi"', "größe", "$ref", "^a.*$", "*", "1"]
    rule = rule_of(scorecard(*((Bins(name, "number", edges=(1.0,)), [0, 0, 0, 1]) for name in names)), loan_gains())
    schemas = get("/openapi.json", rule=rule).json()["components"]["schemas"]
    assert list(schemas["Case"]["properties"]) == schemas["Case"]["required"] == names
    answer = post(dict.fromkeys(names, 1), rule=rule).json()
    assert (list(answer), answer["action"]) == (schemas["Answer"]["required"], "decline")


def test_the_description_is_valid_openapi_and_no_page_is_served():
    from fastapi.openapi.models import OpenAPI

    case = OpenAPI.model_validate(get("/openapi.json").json()).components.schemas["Case"]
    assert (case.properties["amount"].type, case.properties["owner"].type) == ("number", ["boolean", "null"])
    assert [get(path).status_code for path in ("/docs", "/redoc")] == [404, 404]


def test_health_identifies_the_rule_file(tmp_path):
    RULE.save(path := tmp_path / "rule.json")
    described = get("/health", rule=gw.load(path)).json()["rule"]
    assert described["fingerprint"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert described["columns"] == list(CASE)


@pytest.mark.parametrize(("method", "path"), [("POST", "/decide"), ("GET", "/health"), ("GET", "/openapi.json")])
def test_a_token_guards_every_route(method, path):
    given = [b"", b"Bearer", b"Bearer open", b"Basic open-sesame", b"Bearer \xe9", b"bearer open-sesame"]
    requests = [(method, path, {"json": CASE, "headers": {"Authorization": each} if each else {}}) for each in given]
    assert [reply.status_code for reply in together(requests, token="open-sesame")] == [401] * 5 + [200]
