"""What the values of fields mean: numbers, dates or text."""
