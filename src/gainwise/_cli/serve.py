"""`gainwise serve`."""

import sys
from dataclasses import replace
from importlib.util import find_spec
from typing import Annotated

from gainwise._base.errors import InputError, quoted
from gainwise._base.notes import muted, note
from gainwise._base.refusals import refusing_together
from gainwise._base.text import harmless, number, percent
from gainwise._cli import options as o
from gainwise._cli.terminal import print_json, print_text
from gainwise._data.atomic import check_outputs
from gainwise._export.storage.rule_file import read_rule
from gainwise._policies.exploring import read_rate
from gainwise._rule.data import RuleData
from gainwise._rule.runner import Runner
from gainwise._rule.samples import simulated

_LOOPBACK = "127.0.0.1"


def serve(
    *,
    rule: Annotated[str, o.option("FILE", "A saved rule.", "--rule")],
    host: Annotated[
        str, o.option("ADDRESS", f"Where to listen ({_LOOPBACK}). Beyond loopback, set GAINWISE_TOKEN.")
    ] = _LOOPBACK,
    port: Annotated[int, o.option("N", "The port (8000); 0 takes any free one.")] = 8000,
    draw: Annotated[
        str | None, o.option("FIELD", "A randomised rule reads its uniform number here, instead of drawing afresh.")
    ] = None,
    id_field: Annotated[
        str | None, o.option("FIELD", "The field that names each case. Answers repeat it.", "--id")
    ] = None,
    ledger: Annotated[
        str | None, o.option("FILE", "Record each decision in this SQLite file, and keep limits per period by it.")
    ] = None,
    reason_codes: o.ReasonCodes = None,
    otherwise: o.Otherwise = None,
    on_average: o.OnAverage = False,
    explore: o.Explore = None,
    as_json: o.Json = False,
) -> None:
    """Answer HTTP requests with a rule's decisions.

    POST /decide takes a case as a JSON object, or a list of them; add ?reasons=4 for the main reasons, or
    ?explain=true for all the figures. GET /health says which rule is loaded, and GET /openapi.json describes the
    fields. If the environment variable GAINWISE_TOKEN is set, every request needs it as a bearer token.

    Example:
      gainwise serve --rule rule.json --port 8000
    """
    if not all(map(find_spec, ("fastapi", "uvicorn"))):
        raise InputError('serve needs FastAPI and uvicorn. Install them with: pip install "gainwise[serve]"')
    from gainwise._service.access import token_for
    from gainwise._service.app import create_app
    from gainwise._service.server import listen, run, url_of

    host = _LOOPBACK if host.lower() == "localhost" else host
    with refusing_together():
        token = token_for(host)
        data = read_rule(rule)
    check_outputs([ledger], [rule, reason_codes])
    app = create_app(
        data,
        token=token,
        draw=draw,
        reason_codes=reason_codes,
        otherwise=otherwise,
        on_average=on_average,
        explore=explore,
        id_field=id_field,
        ledger=ledger,
    )
    with listen(host, port) as listener:
        _note_policy(data, draw, has_ledger=ledger is not None, explore=read_rate(explore, data.policy))
        if ledger is not None and id_field is None:
            note("Without --id, a request that is sent again counts as a new case.")
        url = url_of(listener)
        if as_json:
            print_json({"url": url, "needs_token": token is not None})
        else:
            access = " Requests need the bearer token." if token else ""
            print_text(harmless(f"Serving {rule}: POST cases to {url}/decide and stop with Ctrl+C.{access}"))
        sys.stdout.flush()
        run(app, listener)


def _note_policy(rule: RuleData, draw: str | None, *, has_ledger: bool, explore: float) -> None:
    for limit in (
        limit for limit in rule.policy.limits.stated if limit.kept_in_batch and not (has_ledger and limit.period)
    ):
        within = "" if limit.parts else f" within {percent(float(limit.bound))}"
        keeps = "Saved prices keep" if rule.policy.by_probability else "The rule's cuts keep"
        note(f"{keeps} {quoted(limit.name)}{within} only on average.")
    if explore:
        note(
            "For cases like those of training, exploring is expected to cost about "
            f"{number(_cost_of(rule, explore, has_ledger=has_ledger), 2)} a case."
        )
    elif rule.policy.randomised and draw is None:
        note("The rule is randomised and draws afresh, so a case can get another action when sent again. See --draw.")
    elif draw is not None and not rule.policy.randomised:
        note(f"The rule is not randomised, so it does not read {quoted(draw)}.")


def _cost_of(rule: RuleData, explore: float, *, has_ledger: bool) -> float:
    """With a ledger, a case that explores may take one of its period's places."""
    cases = simulated(rule.profile, rule.inputs, rule.source)
    priced = [limit for limit in rule.policy.limits.constraints if not (has_ledger and limit.period)]
    runner = Runner(rule.unchecked())
    with muted():
        choice = replace(runner, explore=explore).explored(cases, runner.decide(cases), priced)
    return float(choice.tally().explored[1] / len(choice.actions))
