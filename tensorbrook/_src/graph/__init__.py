"""The graph IR, its verifier, and replay."""
