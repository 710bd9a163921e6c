"""The context of the JSON template: the members of the rule file, encoded as JSON."""

import json
from dataclasses import dataclass
from typing import Any

from id3gen.rules.json_format import to_json_object
from id3gen.rules.ruleset import RuleSet

_FINAL_KEYS = ("cutoffs", "reasons", "baseline")


@dataclass(frozen=True)
class JsonRule:
    """One element of a `rules` or `policy` array."""

    id: str
    """The rule id, as a JSON string."""
    conditions: list[str]
    """The elements of the `if` array, each a JSON object on one line."""
    members: list[str]
    """The members that follow `if`, such as `then`, each as `"key": value`."""


@dataclass(frozen=True)
class JsonGroup:
    """One element of the `groups` array."""

    members: list[str]
    """The members that precede `rules`, each as `"key": value`."""
    rules: list[JsonRule]


@dataclass(frozen=True)
class JsonFile:
    """The `json` variable of rules.json.j2."""

    members: list[str]
    """The top-level members that precede `columns`, such as `target`, each as `"key": value`."""
    columns: list[str]
    """The elements of the `columns` array, each a JSON object on one line."""
    rules: list[JsonRule]
    """The rules, in evaluation order."""
    policy: list[JsonRule]
    """The policy rules, in evaluation order."""
    groups: list[JsonGroup]
    """The groups of a point model."""
    final_members: list[str]
    """The top-level members that follow the rules, such as `cutoffs`, each as `"key": value`."""


def build_json_context(ruleset: RuleSet) -> JsonFile:
    file_object = to_json_object(ruleset)
    columns = list(map(format_json, file_object.pop("columns")))
    rules = _build_rules(file_object.pop("rules"))
    policy = _build_rules(file_object.pop("policy", []))
    groups = [
        JsonGroup(rules=_build_rules(group.pop("rules")), members=_format_members(group))
        for group in file_object.pop("groups", [])
    ]
    final_members = _format_members(
        {key: file_object.pop(key) for key in _FINAL_KEYS if key in file_object}
    )
    return JsonFile(_format_members(file_object), columns, rules, policy, groups, final_members)


def _build_rules(rule_objects: list[dict[str, Any]]) -> list[JsonRule]:
    return [
        JsonRule(
            id=format_json(rule_object.pop("id")),
            conditions=list(map(format_json, rule_object.pop("if"))),
            members=_format_members(rule_object),
        )
        for rule_object in rule_objects
    ]


def format_json(value: Any) -> str:
    """Encode `value` as strict JSON on one line that is also safe in an HTML script element."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    if not text.isprintable():
        text = "".join(
            character if character.isprintable() else json.dumps(character)[1:-1]
            for character in text
        )
    return text.replace("</", "<\\/").replace("<!", "<\\u0021")


def _format_members(json_object: dict[str, Any]) -> list[str]:
    return [f'"{key}": {format_json(value)}' for key, value in json_object.items()]
