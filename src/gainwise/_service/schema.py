"""The OpenAPI description, from the rule's own columns, classes and actions.

It is written out directly: a generated model would need every column's name to be a Python name.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

from gainwise._base.version import __version__
from gainwise._core.gains import GainTable
from gainwise._core.labels import Label
from gainwise._explain.reasons import MOST_REASONS
from gainwise._rule.fields import Field

Schema: TypeAlias = dict[str, Any]

_MOST_EXAMPLES = 20
_JSON_TYPES = {"number": "number", "boolean": "boolean", "text": "string"}


def openapi(
    table: GainTable,
    fields: Sequence[Field],
    *,
    needs_token: bool,
    tests: Sequence[str] = (),
    points: bool = False,
    problems: bool = False,
    further: Sequence[str] = (),
    explores: bool = False,
) -> Schema:
    """`further` are the fields of the id and the time."""
    refusals = {"401": _response("The bearer token is absent or wrong.", _named("Refusal"))} if needs_token else {}
    decide = {
        "operationId": "decide",
        "summary": "Choose an action for a case, or for each of a list of cases",
        "parameters": [
            {
                "name": "explain",
                "in": "query",
                "description": "Add an explanation to each answer.",
                "schema": {"type": "boolean", "default": False},
            },
            {
                "name": "reasons",
                "in": "query",
                "description": "Add the main reasons for each action, at most this many.",
                "schema": {"type": "integer", "minimum": 1, "maximum": MOST_REASONS},
            },
        ],
        "requestBody": {"required": True, "content": {"application/json": {"schema": _one_or_many("Case")}}},
        "responses": {
            "200": _response("An answer for each case, in the request's shape.", _one_or_many("Answer")),
            "409": _response("The ledger contradicts a case. Nothing was decided.", _named("Faults")),
            "503": _response("The ledger cannot be written. Nothing was decided.", _named("Refusal")),
            "413": _response("The request is too large.", _named("Refusal")),
            "422": _response("A field is absent or wrong. Nothing was decided.", _named("Faults")),
            **refusals,
        },
    }
    health = {
        "operationId": "health",
        "summary": "Say which rule is loaded",
        "responses": {"200": _response("The service is up.", {"type": "object"}), **refusals},
    }
    fault = {
        "loc": {"type": "array", "items": {"type": ["string", "integer"]}},
        "msg": {"type": "string"},
        "type": {"type": "string"},
    }
    schemas = {
        "Case": _object(
            {name: {"type": ["string", "integer"]} for name in further}
            | {field.name: _field(field) for field in fields}
        )
        | {"required": list(dict.fromkeys([*further, *(field.name for field in fields if not field.optional)]))},
        "Answer": _answer(table, tests, points=points, problems=problems, explores=explores),
        "Faults": _object({"detail": {"type": "array", "items": _object(fault)}}),
        "Refusal": _object({"detail": {"type": "string"}}),
    }
    schemes = {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}} if needs_token else {}
    return {
        "openapi": "3.1.0",
        "info": {"title": "gainwise", "version": __version__},
        "paths": {"/decide": {"post": decide}, "/health": {"get": health}},
        "components": {"schemas": schemas, **schemes},
        "security": [{"token": []}] if needs_token else [],
    }


def _field(field: Field) -> Schema:
    kind = _JSON_TYPES[field.kind]
    if field.needed_for:
        return {"type": kind, "description": f"Needed by {field.needed_for}."}
    examples = {"examples": list(field.categories[:_MOST_EXAMPLES])} if field.categories else {}
    meaning = "Null or absent until its test is done." if field.optional else "Null if it is not known."
    return {"type": [kind, "null"], "description": meaning, **examples}


def _answer(table: GainTable, tests: Sequence[str], *, points: bool, problems: bool, explores: bool) -> Schema:
    always: dict[str, Schema] = {
        "id": {"type": ["string", "integer", "null"], "description": "The case's own, or one that the ledger gave it."},
        "rule": {"type": "string", "description": "The rule's fingerprint."},
        "action": {"enum": list(table.actions)},
        "expected_gain": {"type": "number", "description": "That of the action. A loss is negative."},
        "expected_gains": _numbers(table.actions),
        "margin": {"type": "number", "description": "Expected gain over the best other action."},
        "probabilities": _object({str(name): {"type": ["number", "null"]} for name in table.outcome_names}),
        "unseen": {
            "type": "array",
            "items": {"type": "string"},
            "description": "The fields whose category the rule does not know.",
        },
        "unusual": {
            "type": "array",
            "items": {"type": "string"},
            "description": "The fields that are empty though they never were in training, or far outside its range.",
        },
        "draw": {"type": ["number", "null"], "description": "The uniform number that a randomised rule used."},
    }
    if points:
        always["points"] = {"type": "integer", "description": "The total on the scorecard."}
    # A case with a value that cannot be read has an action only by an override or by --otherwise, and no figures.
    for name in {"expected_gain", "expected_gains", "margin", "probabilities", "points"} & set(always):
        always[name] = always[name] | {"type": [always[name]["type"], "null"]}
    if explores:
        always["propensity"] = {"type": "number", "description": "The chance that the case had of this action."}
    if problems:
        always["problem"] = {"type": ["string", "null"], "description": "Why the rule could not decide the case."}
    if tests:
        meaning = "The test to order next, or null to stop. Until it is null, the action is only the best on stopping."
        always["next_test"] = {"enum": [*tests, None], "description": meaning}
    explanation = {"type": "object", "description": "With explain=true: what gainwise explain --json prints."}
    reasons = {"type": "array", "items": {"type": "string"}, "description": "With reasons=N: the strongest first."}
    return _object(always) | {"properties": always | {"reasons": reasons, "explanation": explanation}}


def _numbers(labels: Sequence[Label]) -> Schema:
    return _object({str(label): {"type": "number"} for label in labels})


def _object(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _one_or_many(name: str) -> Schema:
    return {"oneOf": [_named(name), {"type": "array", "items": _named(name)}]}


def _response(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
