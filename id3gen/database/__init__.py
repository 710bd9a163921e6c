"""Train, evaluate and score inside a database engine, which returns only aggregates."""
