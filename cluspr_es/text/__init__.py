"""Text to words, terms and vectors."""
