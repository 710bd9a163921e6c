"""A text has the same form however many texts are classified with it."""

import random

import pytest
from identifier_tables import FORMS

from id3gen.tables.arrow_arrays import from_texts
from id3gen.tables.options import ReadOptions
from id3gen.tables.value_forms import ValueForm, build_form_patterns, classify_text, classify_texts

OTHER_TEXTS = [
    *("Wed Oct 26 22:07:40 2022", "26-OCT-22 10.07.40 PM", "the parcel came late", "R 1200"),
    *("n/a", "12", "007", "1.5", "12 kg", "2020-01-31", "Maria Q", "ab123456", "117xx", "word"),
]


@pytest.mark.parametrize("typical_text", ["n/a", "12", "a@example.org", "ab123456", "a1", "word"])
def test_forms_of_many_texts_match_the_form_of_each(typical_text):
    rng, patterns = random.Random(0), build_form_patterns(ReadOptions())
    varied_texts = OTHER_TEXTS + [str(generate(rng)) for generate, _ in FORMS.values()]
    texts = 20 * varied_texts + 5000 * [typical_text]
    form_by_text = {text: classify_text(text, patterns) for text in set(texts)}
    assert set(form_by_text.values()) == set(ValueForm)
    forms = classify_texts(from_texts(texts), patterns)
    assert forms.tolist() == [form_by_text[text] for text in texts]
