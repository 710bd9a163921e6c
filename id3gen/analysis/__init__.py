"""Static analysis of rule sets: `check` and `diff`."""
