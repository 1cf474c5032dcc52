"""Metrics over many runs. Each gives its value, and a tensor that counts one more batch."""
