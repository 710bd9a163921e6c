import pytest

from id3gen.tables.error_redaction import redact_identifying_values
from id3gen.tables.options import ReadOptions

MESSAGE_TEMPLATES = [
    "Could not convert string '{}' to DOUBLE when casting from source column age",
    'invalid input syntax for type real: "{}"',
    'Could not parse string "{0}" according to format specifier "%Y"\n{0}\n^',
    "Key (name)=({}) already exists.",
    "Failing row contains (7, {}, null).",
    "(1366, \"Incorrect double value: '{}' for column `age` at row 1\")",
    "cannot cast `{}` to a number",
    'unmatched \' before the value "{}"',
    "unmatched \" before the value '{}' in a row",
    "Cannot parse input: {}",
]


@pytest.mark.parametrize("template", MESSAGE_TEMPLATES)
@pytest.mark.parametrize(
    ("value", "secrets"),
    [
        ("ann.o'neil@example.org", ["ann.", "neil", "example"]),
        ('Mary "Mo" Smith', ["Mary", "Mo", "Smith"]),
        ("Mary 'Mo' Smith", ["Mary", "Mo", "Smith"]),
        ("Mary Jones' son", ["Mary", "Jones", "son"]),
        ("+1 415 555 0132", ["415", "0132"]),
        ("4111111111111111", ["4111"]),
        ("10.20.30.40", ["10.20"]),
    ],
)
def test_identifying_value_is_redacted(template, value, secrets):
    message = redact_identifying_values(template.format(value), ReadOptions())
    assert "(not shown)" in message
    assert not [secret for secret in secrets if secret in message]


@pytest.mark.parametrize("template", MESSAGE_TEMPLATES)
@pytest.mark.parametrize("value", ["twelve", "12.5 kg", "2024-01-31"])
def test_message_without_identifying_value_is_unchanged(template, value):
    message = template.format(value)
    assert redact_identifying_values(message, ReadOptions()) == message


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("value 'ann@example.org' for column 'age'", "value (not shown) for column 'age'"),
        ("INT64 with value 4111111111111111 can't be", "INT64 with value (not shown) can't be"),
        ("cut off at '12 Main Street, Spri", "cut off at (not shown)"),
        ("Unclosed quotation mark after 'x'", "Unclosed quotation mark after 'x'"),
    ],
)
def test_rest_of_message_is_kept(message, expected):
    assert redact_identifying_values(message, ReadOptions()) == expected
