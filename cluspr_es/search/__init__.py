"""Query syntax, routing, ranking and snippets."""
