"""Families of ops that need protos or files. The registry searches them last."""
