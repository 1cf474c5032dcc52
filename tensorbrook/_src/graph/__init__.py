"""The graph IR, its verifier and its printer."""
