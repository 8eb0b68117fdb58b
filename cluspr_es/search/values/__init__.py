"""What the matches' fields say: their order, and their counts."""
