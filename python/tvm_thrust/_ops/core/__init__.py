"""What the records of all operations are made of."""
