"""The SQL back end, from the bottom up: dialects, literals, operands, conditions and the query."""
