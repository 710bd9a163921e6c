"""The SVG and DOT trees."""

import re

import pytest

import id3gen

LINE_PATTERNS = {"svg": r">([^<]*)</text>", "dot": r'"([^"]*)\\l"'}


@pytest.mark.parametrize("extension", LINE_PATTERNS)
def test_root_node_states_the_abstention(extension):
    def extract_text(declaration):
        rules = id3gen.loads(f"COLUMN Job: {declaration}\nIF Job = a THEN p\nELSE q")
        text = " ".join(re.findall(LINE_PATTERNS[extension], rules.render(extension)))
        return text[text.index("All rows") :]

    assert extract_text("text (a, b), anything else gets no class").startswith(
        "All rows A row gets no class if Job is unseen. Job = a"
    )
    assert extract_text("text (a, b)").startswith("All rows Job = a")
