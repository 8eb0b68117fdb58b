"""Where a collection is, and how it comes to be and ceases to."""
