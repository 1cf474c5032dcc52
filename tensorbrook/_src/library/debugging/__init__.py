"""Assertions, checks and the tools for testing models."""
