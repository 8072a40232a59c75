"""Files of formats 2 and 3, against what the release that saved them answered.

Never regenerate them or those answers.
"""

import json
from pathlib import Path

import msgspec
import pytest

import gainwise as gw
from gainwise._export.storage.rule_file import rule_fingerprint
from gainwise._export.storage.rule_schema import VERSION, RuleRecord
from tests.deployment.engines import Sqlite, sqlite_connection
from tests.internals import muted
from tests.support import assert_close, released_keys

FIXTURES = Path(__file__).parent.parent / "fixtures"
FILES = {
    f"{path.parent.name}/{path.name.removesuffix('.rule.json')}": path
    for path in sorted(FIXTURES.glob("format-[2-9]/*.rule.json"))
}

# The cases hold a model's margins on another scale than one of the rules was fitted on.
AS_RELEASED = {"on_average": True, "accept": "range"}


def answers(path):
    rule, cases = gw.load(path), path.parent / "cases.csv"
    with muted():
        found = {
            "fingerprint": rule_fingerprint(rule._data),
            "rule": rule.to_dict(),
            "decisions": rule.decide(cases, draw="lot", **AS_RELEASED).to_frame().to_dict(as_series=False),
        }
        if rule._data.plan is None:
            found["explanation"] = rule.explain(cases, row=1, **AS_RELEASED).to_dict()
    return json.loads(json.dumps(found))


def released(name):
    return json.loads((FIXTURES / f"{name}.answers.json").read_text())


@pytest.mark.parametrize("name", FILES)
def test_it_opens_without_a_warning_and_answers_as_it_did(name):
    wanted = released(name)
    assert_close(released_keys(answers(FILES[name]), wanted), wanted)


@pytest.mark.parametrize("name", FILES)
def test_saving_it_again_loses_nothing(name, tmp_path):
    gw.load(FILES[name]).save(tmp_path / "again.json")
    again, released = (json.loads(path.read_text()) for path in (tmp_path / "again.json", FILES[name]))
    del released["version"], released["checksum"]
    assert holds_all_of(released, again)


def holds_all_of(old, new):
    return all(holds_all_of(item, new[key]) for key, item in old.items()) if isinstance(old, dict) else old == new


@pytest.mark.parametrize("name", [name for name in FILES if "plan" not in name])
def test_its_sql_decides_as_it_did(name, tmp_path):
    with sqlite_connection() as connection, muted():
        engine = Sqlite("sqlite", connection, tmp_path)
        engine.load("cases", gw.read_cases(FILES[name].parent / "cases.csv"))
        names, rows = engine.run(gw.load(FILES[name]).to_sql("sqlite", table="cases", draw="lot", **AS_RELEASED))
    assert [row[names.index("action")] for row in rows] == released(name)["decisions"]["action"]


def parts_used(value):
    """Each record's fields that hold something."""
    if isinstance(value, msgspec.Struct):
        for field in msgspec.structs.fields(value):
            own = getattr(value, field.name)
            if field.required or own not in (field.default, {}):
                yield type(value).__name__, field.name
            yield from parts_used(own)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from parts_used(each)


def test_the_fixtures_use_every_part_of_the_format():
    """So a new field fails here until a fixture of a new format holds it."""
    _, schemas = msgspec.json.schema_components([RuleRecord])
    declared = {
        (name, field) for name, own in schemas.items() for field in own.get("properties", ()) if field != "type"
    }
    records = [msgspec.json.decode(path.read_bytes(), type=RuleRecord) for path in FILES.values()]
    assert {record.version for record in records} == {2, VERSION}
    assert declared - set(parts_used(records)) == set()
