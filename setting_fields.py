"""How a setting is declared, checked, and taken over from an earlier stage."""

import dataclasses
import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from advtext.errors import UserError


class Rule(NamedTuple):
    wanted: str
    holds: Callable[[Any], bool]


def at_least(low: int) -> Rule:
    return Rule(f"at least {low}", lambda value: low <= value < math.inf)


def between(low: int, high: int) -> Rule:
    return Rule(f"from {low} to {high}", lambda value: low <= value <= high)


def one_of(*choices: str) -> Rule:
    return Rule("one of " + ", ".join(choices), lambda value: value in choices)


def _is_encoding(name: str) -> bool:
    try:
        "a".encode(name or "utf-8")
    except (LookupError, ValueError):
        return False
    return True


def _are_numbers(value: str) -> bool:
    return not value or bool(re.fullmatch(r"\d*\.?\d+(,\d*\.?\d+)*", value))


ENCODING = Rule("a name that Python knows, such as cp1250", _is_encoding)
POSITIVE = Rule("above 0", lambda value: 0 < value < math.inf)
FRACTION = Rule("above 0 and at most 1", lambda value: 0 < value <= 1)
REQUIRED = Rule("given", bool)
DECAY = Rule("from 0 to below 1", lambda value: 0 <= value < 1)
NUMBERS = Rule("numbers with commas between them", _are_numbers)


def setting(default: Any, meaning: str, rule: Rule | None = None, *, changes_result: bool = True) -> Any:
    """A field. One that does not change the result may differ when a run is resumed."""
    metadata = {"meaning": meaning, "rule": rule, "changes_result": changes_result}
    return dataclasses.field(default=default, metadata=metadata)


def path(meaning: str, rule: Rule | None = REQUIRED) -> Any:
    """A file or a folder. What it holds may change the result, but where it is does not."""
    metadata = {"meaning": meaning, "rule": rule, "changes_result": False, "is_path": True}
    return dataclasses.field(default="", metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Settings:
    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            rule, value = field.metadata["rule"], getattr(self, field.name)
            if rule and not rule.holds(value):
                instead = "" if value == "" else f", not {value}"
                raise UserError(f"--{field.name} must be {rule.wanted}{instead}.")

    @classmethod
    def recorded(cls, record: Mapping[str, Any]) -> dict[str, Any]:
        """This group's decisive settings in a stored `record`. One that it lacks was at its default."""
        fields = (field for field in dataclasses.fields(cls) if field.metadata["changes_result"])
        return {field.name: record.get(field.name, field.default) for field in fields}

    def decisive(self, group: "type[Settings] | None" = None) -> dict[str, Any]:
        """The settings that change the result, or those of them that belong to `group`."""
        fields = dataclasses.fields(group or self)
        return {field.name: getattr(self, field.name) for field in fields if field.metadata["changes_result"]}


def resolve[S: Settings](kind: type[S], given: Mapping[str, Any], known: Mapping[str, Any], origin: str) -> S:
    """Settings from the flags `given`, completed by what is `known` from an earlier stage."""
    inherited = {field.name: known[field.name] for field in dataclasses.fields(kind) if field.name in known}
    for name, value in inherited.items():
        if given.get(name, value) != value:
            raise UserError(f"--{name}={given[name]} contradicts {origin}, which has {value}. Leave it out.")
    return kind(**{**given, **inherited})
