"""Columns, value sets and rule sets, their text and JSON formats, and the decision plan."""
