"""The public library: `Rules`, training, configuration and the output format registry."""
