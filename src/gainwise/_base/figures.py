"""Figures that are their own JSON: a class declares each one once, as a field or a property."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from fractions import Fraction
from typing import Any, ClassVar

from gainwise._base.notes import notes_dict


class Figures:
    """The keys are a dataclass's public fields, and the properties that `_derived` names."""

    _derived: ClassVar[tuple[str, ...]] = ()

    def to_dict(self) -> dict[str, Any]:
        """Plain data. For a result, it equals the command's `--json` output."""
        return _of_attributes(self, self._derived)


def as_plain(value: Any) -> Any:
    """As JSON has it: with text for keys, lists for sequences, and floats for fractions."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if is_dataclass(value):
        return _of_attributes(value)
    if isinstance(value, Mapping):
        return {str(key): as_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain(item) for item in value]
    return float(value) if isinstance(value, Fraction) else value


def _of_attributes(figures: Any, derived: tuple[str, ...] = ()) -> dict[str, Any]:
    names = [*(field.name for field in fields(figures) if field.name[0] != "_"), *derived]
    # "class" is the key that users expect, and no attribute can have that name.
    found = {"class" if name == "true_class" else name: as_plain(getattr(figures, name)) for name in names}
    return found | notes_dict(figures.notes) if "notes" in found else found
