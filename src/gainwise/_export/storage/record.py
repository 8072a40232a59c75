"""What every part of the schema shares."""

import msgspec


class Record(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """An unknown key is refused: ignoring it could silently change decisions.

    Defaults are left out, so that a field added with one leaves the checksums of earlier files true.
    """


class DamagedError(Exception):
    """The file fits the schema, but its parts contradict each other."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise DamagedError(complaint)
