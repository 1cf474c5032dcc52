"""The ops that make datasets and read from them."""
