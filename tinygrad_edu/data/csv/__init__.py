"""Reading a CSV file: its rows, what its cells mean, and what looks like a mistake."""
