"""Run generated code, and compare its outputs with those of the rules."""
