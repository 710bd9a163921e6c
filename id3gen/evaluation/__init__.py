"""Metrics, recounting and cross-validation."""
