"""GraphDefs and FunctionDefs to and from graphs, and pruning for sessions."""
