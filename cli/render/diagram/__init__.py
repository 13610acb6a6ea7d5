"""State diagrams: a format-independent graph, and a formatter for each format."""
