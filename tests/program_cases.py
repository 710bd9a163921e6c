"""Rule sets that reach the parts of generated programs that small random ones do not."""

import datetime
import itertools

from random_rules import THRESHOLDS, generate_column, generate_value_set

import id3gen
from id3gen.rules.columns import Column
from id3gen.rules.ruleset import Condition, PointGroup, PointModel, PointRule, Rule, RuleSet
from id3gen.rules.value_sets import Categories, Ranges

AWKWARD_TEXTS = [
    *["\\u000a", "\\u", "\\uuu0022", "??/", "???=", "*/", "/*/", "end\\", "\u2028", "\u2029"],
    *["\x85", "\x7f1", "\u202e", "\ufeffx", "@deprecated", "+build x", "go:embed", "<!--", "%n"],
    *["@ts-expect-error", "`${x}`", '"', "\U0001f600", "\U000e0001", "{0}", "\\000"],
]
AWKWARD_NAMES = ["int", "errno", "a_b", "A B", "a1", "a 1", "input", "constructor", "日本", "語"]

NOTATION_TEXTS = {
    ("number", ("$1,234.5", "($1,234.5)")): ["$1,200", " -$3 ", "($7.25)", "1e3", "1,23", "$"],
    ("number", ("1 234,5 €", "1 234,5K")): ["1 200,5 €", ",5", "2,5K", "2.5", "1 2"],
    ("number", ("1,23,456.7",)): ["12,34,567.5", "1,234", "123,456"],
    ("number", ("1234.5% as a fraction",)): ["12.3%", "-7%", "0.5", "%"],
    ("number", ("H:MM AM",)): ["12:05 AM", "12:05pm", "1:30 PM", "13:00 PM", "-25:00:01.5"],
    ("number", ("D days H:MM:SS",)): ["-1 days +23:00:00", "1 day, 0:00:01", "0:61:00"],
    ("date", ("MM/DD/YY from 1930",)): ["2/29/00", "2/29/01", "1/2/29", "01/02/30 9:30 PM", "1/2"],
    ("date", ("DDD, DDth MMMM YYYY",)): ["Mon, 1st JANUARY 2024", "Mon, 31st June 2024"],
    ("date", ("YYYY-Qq",)): ["2024-Q3", "2024-q1", "2024-Q5", "0000-Q1"],
    ("date", ("serial number",)): ["45292", "45351.5", "3000", "79999", "2024"],
    ("date", ("DD.MM.YYYY with offset",)): [
        *["31.12.2023 23:30 -05:00", "01.03.2024 00:30+01", "01.01.2024 12:10 am +0030"],
        *["28.02.1900 11:30 pm -01", "31.12.9999 23:30 -05:00"],
    ],
}
"""By data type and notations, texts of which some are invalid."""

NORMALIZATION_RULES = """\
TARGET Class: a, b
COLUMN flag: text (no, yes)
COLUMN job: text ("01", "2", "café", "head cook", "say \\"hi\\"", "한")
R1: IF flag = yes AND job = "café" THEN Class = a
R2: IF job = "head cook" THEN Class = a
R3: IF job = "2" THEN Class = b
R4: IF job = "한" THEN Class = b
R5: IF job = "say \\"hi\\"" THEN Class = a
R6: IF flag = no THEN Class = b
"""


def generate_forest(rng, tree_count, depth):
    """Return trees whose splits have one threshold or any categories, and a few other splits."""
    columns = [generate_column(rng, f"c{index}", special_characters=True) for index in range(10)]
    columns = [column.unintercepted if column.abstains else column for column in columns]
    rule_numbers = itertools.count(1)

    def iter_paths(path, remaining_depth):
        column = rng.choice([column for column in columns if column.data_type != "date"])
        values = generate_value_set(rng, column)
        if column.is_ordered and rng.random() < 0.97:
            cut = rng.choice(THRESHOLDS), rng.random() < 0.5
            values = Ranges((cut,), rng.random() < 0.5, values.missing)
        reachable = path.get(column.name, column.domain)
        if remaining_depth and reachable & values and reachable - values:
            for subset in (reachable & values, reachable - values):
                yield from iter_paths(path | {column.name: subset}, remaining_depth - 1)
        else:
            conditions = tuple(itertools.starmap(Condition, path.items()))
            yield PointRule(f"S{next(rule_numbers)}", conditions, (rng.randint(-99, 99),))

    groups = (PointGroup(f"T{index}", tuple(iter_paths({}, depth))) for index in range(tree_count))
    points = PointModel(tuple(groups), class_cutoff=600)
    return RuleSet("Class", ("a", "b"), tuple(columns), (), positive="a", points=points)


def build_long_list(rng, rule_count):
    """Return a rule list that exceeds a function and a static initializer, and rows for it."""
    categories = tuple(f"k{index}" for index in range(1_200))
    columns = Column("x", "number"), Column("kind", "text", categories)
    rules = []
    for index in range(rule_count):
        members = frozenset(rng.sample(categories[:40], 12))
        conditions = (
            Condition("x", Ranges(((float(index), False),), unbounded_below=True)),
            Condition("kind", Categories(members, index % 7 == 0, index % 3 == 0)),
        )
        rules.append(Rule(f"R{index}", conditions, rng.choice([0.5, 2]), (1.0, float(index))))
    kinds = [*categories[:40], categories[-1], "other", None]
    rows = [{"x": rng.uniform(0, rule_count), "kind": rng.choice(kinds)} for _ in range(60)]
    return RuleSet("Class", (0.5, 2), columns, tuple(rules), ordered=True), rows


def build_awkward_ruleset():
    """Return rules with each awkward text as a name, category, class and reason, and rows."""
    names = [*AWKWARD_TEXTS, *AWKWARD_NAMES]
    texts = list(zip(names, itertools.cycle(AWKWARD_TEXTS)))
    columns = tuple(Column(name, "text", (text,)) for name, text in texts)
    rules = tuple(
        Rule(f"R{index}", (Condition(name, Categories(frozenset([text]))),), text, reason=text)
        for index, (name, text) in enumerate(texts)
    )
    rows = [dict.fromkeys(names) | {name: text} for name, text in texts]
    return RuleSet("\n+build */", tuple(AWKWARD_TEXTS), columns, rules, ordered=True), rows


def build_notation_ruleset():
    """Return rules that match if a text has exactly the value that `predict` reads, and cases."""
    columns, rules, cases = [], [], []
    for number, ((data_type, written_as), texts) in enumerate(NOTATION_TEXTS.items()):
        column = Column(f"c{number}", data_type, spellings=(("n/a", None),), written_as=written_as)
        columns.append(column)
        for text in texts:
            value = column.input_format.parse_text(text.strip())
            if isinstance(value, datetime.date):
                value = float((value - datetime.date(1970, 1, 1)).days)
            if value is not None:
                condition = Condition(column.name, Ranges.from_points([value]))
                rules.append(Rule(f"R{len(rules)}", (condition,), "a"))
            cases.append((column.name, text, "error" if value is None else rules[-1].id))
        cases.append((column.name, " n/a", None))
    return RuleSet("Class", ("a", "b"), tuple(columns), tuple(rules), ordered=True), cases


def load_normalization_ruleset():
    return id3gen.loads(NORMALIZATION_RULES).ruleset


def build_large_category_sets():
    """Sets of consecutive and of scattered codes, with missing and unseen values."""
    names = [f"M{index:02}" for index in range(30)]
    tests = [
        f"(shop {operator} ({', '.join(members)}){suffix})"
        for members in (names[:12], names[1::3] + names[-2:])
        for operator in ("IN", "NOT IN")
        for suffix in ("", " OR MISSING")
    ]
    lines = [f"IF kind = {index} AND {test} THEN Class = a" for index, test in enumerate(tests)]
    ruleset = id3gen.loads("\n".join([*lines, "ELSE Class = b"])).ruleset
    return ruleset, [
        {"kind": float(kind), "shop": shop} for kind in range(8) for shop in [None, "new", *names]
    ]


def build_large_number_sets():
    """Lists and bands that are too long for one expression, with each kind of missing value."""
    numbers = ", ".join(str(3 * index) for index in range(3000))
    bands = " OR ".join(f"{4 * index} < x <= {4 * index + 1.5}" for index in range(20))
    days = ", ".join(f"2024-01-{day:02}" for day in range(1, 32, 2)) + ", 2024-02-29, 9999-12-31"
    tests = [
        f"x IN ({numbers})",
        f"x NOT IN ({numbers})",
        f"(x IN ({numbers}) OR MISSING)",
        f"(x NOT IN ({numbers}) OR MISSING)",
        f"({bands})",
        f"day IN ({days})",
    ]
    lines = [f"IF kind = {index} AND {test} THEN Class = a" for index, test in enumerate(tests)]
    ruleset = id3gen.loads("\n".join([*lines, "ELSE Class = b"])).ruleset
    values = [None, -1.0, 0.0, 1e-9, 1.5, 1.75, 3.0, 4.0, 77.5, 8997.0, 9000.0]
    rows = [{"kind": float(kind), "x": x, "day": None} for kind in range(5) for x in values]
    dates = [
        None,
        *map(datetime.date.fromisoformat, ["2024-01-30", "2024-01-31", "2024-02-01", "9999-12-31"]),
    ]
    return ruleset, rows + [{"kind": 5.0, "x": None, "day": day} for day in dates]
