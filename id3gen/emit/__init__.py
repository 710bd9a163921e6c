"""Compile a rule set to source code: lowering, template contexts and rendering."""
