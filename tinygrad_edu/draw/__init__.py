"""Pictures, drawn with Graphviz."""
