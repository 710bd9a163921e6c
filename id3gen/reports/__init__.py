"""Reports for review: HTML, Markdown, workbook, SVG and DOT."""
