"""Noticing that a rule file was changed by hand, so that its figures describe another rule."""

import hashlib
from dataclasses import replace

import msgspec

from gainwise._base.notes import collecting
from gainwise._base.refusals import refuse
from gainwise._base.text import file_name
from gainwise._core.limit_report import LimitReport
from gainwise._export.storage.rule_schema import RuleRecord
from gainwise._rule.data import RuleData


def checksum(record: RuleRecord) -> str:
    """Of the values as the schema reads them, so that reformatting the JSON changes nothing. It is no signature."""
    content = msgspec.structs.replace(record, notes=(), checksum=None)
    return hashlib.sha256(msgspec.msgpack.encode(content, order="deterministic")).hexdigest()[:16]


def as_edited(rule: RuleData, name: str) -> RuleData:
    prices = " Its limits were priced for the rule as it was, and may not hold." if rule.policy.limits else ""
    with collecting(rule.notes) as notes:
        refuse(
            f"{file_name(name)} was changed after it was saved, so its validation no longer applies.{prices} "
            "Restore the file, and change the rule with revise.",
            "edited",
        )
    report = rule.report and LimitReport(rule.report.uses)
    return replace(
        rule,
        validation=None,
        bin_counts=(),
        calibration_worth=None,
        readability_cost=None,
        report=report,
        notes=tuple(notes),
    )
