"""Rules on one text input `x`, and variants of their categories that the rules do not list."""

import json
import random
import unicodedata
from dataclasses import dataclass
from functools import cache, cached_property

import pandas as pd

import id3gen
from id3gen.rules.text_matching import WHITESPACE

BOOLEAN_TEXTS = "YES", "No", "TRUE", "false", "Y", "f", "1", "0.0", "Wahr", "maybe"


@dataclass(frozen=True)
class TextCase:
    name: str
    categories: tuple[str, ...]
    other_texts: tuple[str, ...] = ()
    """More texts for which SQL must return the class."""
    rare_texts: tuple[str, ...] = ()
    declaration: str = ""

    @cached_property
    def rules(self):
        lines = [
            f"IF x = {json.dumps(text, ensure_ascii=False)} THEN y = c{index}"
            for index, text in enumerate(self.categories)
        ]
        lines += ["IF x IS MISSING THEN y = absent", "ELSE y = other"]
        return id3gen.loads("\n".join([self.declaration, *lines]))

    @cached_property
    def common_texts(self):
        """The texts for which SQL must return the class."""
        texts = [*self.categories, *self.other_texts, "unseen", "Zürich"]
        return {
            variant
            for text in texts
            for variant in (text, f" {text}", f"{text} ", f"\t{text}\r\n", f"\ufeff{text}\xa0")
        } | {"", " ", "\t"}


CASES = [
    TextCase("flag", ("yes", "no"), BOOLEAN_TEXTS, ("1.00", "ИСТИНА", "ложь", "ye\u017f")),
    TextCase(
        "codes", ("1", "20", "3.0", "a"), ("1.0", "20.00", "2", "3", "a.0", "1.", "200", "7.0")
    ),
    TextCase(
        "accents",
        ("café", "Việt Nam", "K", "한"),
        ("cafe\u0301", "cafe", "Việt\xa0Nam", "\u1112\u1161\u11ab"),
        ("Vi\xea\u0323t Nam", "Vie\u0302\u0323t Nam", "\u212a", "\ud558\u11ab"),
    ),
    TextCase("words", ("cook", "clerk", "a  b"), ("COOK", "a b", "yes"), ('"cook"',)),
    TextCase("letters", ("été", "Å"), ("e\u0301té", "e\u0301te\u0301", "e\u0301"), ("\u212b",)),
    TextCase("binary", ("1", "0"), BOOLEAN_TEXTS),
    TextCase("padded", (" a", "b ", "b", "e\u0301", "1"), ("a", "é", "1.0")),
    TextCase(
        "flag spellings",
        ("Y", "N"),
        (*BOOLEAN_TEXTS, "yes", "no"),
        declaration='COLUMN x: text (N, Y), "YES" means missing, "no" means Y, '
        "anything else counts as N",
    ),
    TextCase(
        "code spellings",
        ("1", "2"),
        ("9", "9.0", "2.0"),
        declaration='COLUMN x: text ("1", "2"), "9" means missing',
    ),
    TextCase("many", tuple(f"c {number}" for number in range(70)), ("c\xa01", "c 1.0")),
]


@cache
def get_expected_classes(case):
    """Return the class that `predict` gives each common text, and random combinations of edits."""
    rng = random.Random(case.name)
    edits = [
        lambda text: rng.choice(WHITESPACE + "\u2001\x85") + text,
        lambda text: text + rng.choice(WHITESPACE + "\u2001\x85"),
        lambda text: f' "{text}"',
        lambda text: text + rng.choice((".0", ".00", "0")),
        lambda text: text.replace(" ", "\u202f"),
        lambda text: unicodedata.normalize("NFD", text),
        str.upper,
    ]
    texts = [*sorted(case.common_texts), *case.rare_texts]
    for _ in range(150):
        text = rng.choice((*case.categories, *case.other_texts, *case.rare_texts, ""))
        for edit in rng.choices(edits, k=rng.randint(1, 3)):
            text = edit(text)
        texts.append(text)
    return dict(zip(texts, case.rules.predict(pd.DataFrame({"x": texts})), strict=True))
