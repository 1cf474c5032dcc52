"""The public faces of automatic differentiation."""
