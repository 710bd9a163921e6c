"""Apply a rule set to tables, and write or count the outputs."""
