"""Files that hold a sequence of records, read a block at a time."""
