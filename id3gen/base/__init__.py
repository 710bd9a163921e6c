"""Code with no domain knowledge: errors, file output, threads and text formatting."""
