"""Example and SequenceExample records, read into tensors."""
