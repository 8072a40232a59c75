"""The routes."""

import json
import logging
import os
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Annotated, Any

import msgspec
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from gainwise._base.errors import quoted
from gainwise._core.labels import Label
from gainwise._explain.reason_codes import ReasonCodes
from gainwise._explain.reasons import MOST_REASONS
from gainwise._export.ledger import Ledger, LedgerError
from gainwise._export.storage.rule_file import rule_fingerprint
from gainwise._policies.exploring import read_rate
from gainwise._rule.data import RuleData
from gainwise._rule.fields import Fault, FaultyRequestError, parse
from gainwise._rule.undecided import OR_OTHERWISE
from gainwise._service.access import RequireToken
from gainwise._service.answers import Answerer, ConflictError
from gainwise._service.schema import openapi

MAX_BODY_BYTES = 8 * 2**20
MAX_CASES = 100_000
MAX_EXPLAINED_CASES = 1_000

# Larger work goes to a thread, so that it does not hold up other callers.
_MOST_BYTES_ON_LOOP = 2**15

_log = logging.getLogger("gainwise.serve")


def create_app(
    rule: RuleData,
    *,
    token: str | None = None,
    draw: str | None = None,
    reason_codes: ReasonCodes | None = None,
    otherwise: Label | None = None,
    on_average: bool = False,
    explore: float | str | None = None,
    id_field: str | None = None,
    ledger: str | os.PathLike[str] | None = None,
) -> FastAPI:
    """`draw` names the field that a randomised rule takes its uniform number from; without it, it draws afresh."""
    status = _status(rule)
    rule = rule.guarded(otherwise, on_average)
    rule.require_no_batch("The service", ledger=ledger is not None)
    answerer = Answerer(
        rule,
        status["rule"]["fingerprint"],
        draw=draw,
        reason_codes=reason_codes,
        explore=read_rate(explore, rule.policy),
        id_field=id_field,
        ledger=ledger,
    )
    tests = rule.plan.prices.names if rule.plan else ()
    points = rule.source.card is not None
    schema = openapi(
        rule.table,
        answerer.fields,
        needs_token=token is not None,
        tests=tests,
        points=points,
        problems=rule.otherwise is not None,
        further=[name for name in (id_field, answerer.time_field) if name],
        explores=explore is not None,
    )
    # FastAPI's documentation pages load scripts from the network.
    app = FastAPI(openapi_url=None, docs_url=None, redoc_url=None, lifespan=partial(_lifespan, answerer.ledger))
    app.state.ledger = answerer.ledger
    if token is not None:
        app.add_middleware(RequireToken, token=token)

    async def decide(request: Request) -> Response:
        is_list = False
        try:
            explain, reasons = _options(request) if request.scope["query_string"] else (False, None)
            body = await _body(request)
            is_small = len(body) <= _MOST_BYTES_ON_LOOP and not explain and not reasons
            posted = parse(body) if is_small else await run_in_threadpool(parse, body)
            cases = posted if (is_list := isinstance(posted, list)) else [posted]
            if len(cases) > (most := MAX_EXPLAINED_CASES if explain else MAX_CASES):
                kind = "with explanations " if explain else ""
                raise HTTPException(413, f"A request {kind}takes at most {most:,} cases. Send them in parts.")
            if is_small:
                answers = answerer.answer(cases)
            else:
                answers = await run_in_threadpool(partial(answerer.answer, cases, explain=explain, reasons=reasons))
        except FaultyRequestError as error:
            detail = [_described(fault, in_list=is_list) for fault in error.faults]
            code = 409 if isinstance(error, ConflictError) else 422
            return Response(json.dumps({"detail": detail}), code, media_type="application/json")
        except LedgerError as error:
            _log.error("%s", error)
            raise HTTPException(503, f"{str(error).replace(f' {ledger} ', ' ')} Nothing was decided.") from None
        except (HTTPException, RequestValidationError):
            raise
        except Exception as error:
            # The message of an unforeseen error could quote a case, so only its type and place are logged.
            _log.error(
                "%s while deciding:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
            )
            raise HTTPException(500, "The service failed. Its log says where.") from None
        return _json(answers if is_list else answers[0])

    # A plain route skips FastAPI's handling of parameters, which takes longer than a decision does.
    app.router.add_route("/decide", decide, ["POST"])

    @app.get("/health")
    async def health() -> Response:
        return _json(status)

    @app.get("/openapi.json")
    async def description() -> Response:
        return _json(schema)

    return app


class _Options(BaseModel):
    explain: bool = False
    reasons: Annotated[int | None, Field(ge=1, le=MOST_REASONS)] = None


def _options(request: Request) -> tuple[bool, int | None]:
    try:
        options = _Options.model_validate(dict(request.query_params))
    except ValidationError as error:
        raise RequestValidationError(
            [{**fault, "loc": ["query", *fault["loc"]]} for fault in error.errors(include_url=False)]
        ) from None
    return options.explain, options.reasons


@asynccontextmanager
async def _lifespan(ledger: Ledger | None, app: FastAPI) -> AsyncIterator[None]:
    yield
    if ledger is not None:
        ledger.close()


async def _body(request: Request) -> bytes:
    """A chunked body declares no length, so the bytes are counted as they come too."""
    size = 0
    chunks = []
    if int(request.headers.get("content-length", 0)) <= MAX_BODY_BYTES:
        try:
            async for chunk in request.stream():
                if (size := size + len(chunk)) > MAX_BODY_BYTES:
                    break
                chunks.append(chunk)
            else:
                return b"".join(chunks)
        except ClientDisconnect:
            raise HTTPException(400, "The body ended early.") from None
    raise HTTPException(413, f"A request takes at most {MAX_BODY_BYTES >> 20} MB. Send the cases in parts.")


def _described(fault: Fault, *, in_list: bool) -> dict[str, Any]:
    """In the shape of FastAPI's own validation errors, which clients already know how to read."""
    position = [fault.position] if in_list and fault.position is not None else []
    field = [] if fault.field is None else [fault.field]
    place = ", ".join([*(f"case {at}" for at in position), *(f"field {quoted(name)}" for name in field)])
    # A caller can mend a case, but has no say in the service's options.
    message = f"{place or 'the request'}: {fault.complaint.partition(OR_OTHERWISE)[0].strip()}"
    return {"loc": ["body", *position, *field], "msg": message, "type": "value_error"}


def _status(rule: RuleData) -> dict[str, Any]:
    return {
        "status": "ok",
        "rule": {
            "fingerprint": rule_fingerprint(rule),
            "model": rule.recipe.model,
            "cases": rule.recipe.cases,
            "version": rule.recipe.version,
            "classes": rule.table.classes,
            "actions": rule.table.actions,
            "columns": rule.columns,
            "randomised": rule.policy.randomised,
        },
    }


def _json(content: object) -> Response:
    return Response(msgspec.json.encode(content), media_type="application/json")
