"""Related words, and a second look at the best candidates."""
