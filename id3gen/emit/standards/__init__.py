"""PMML and DMN output."""
