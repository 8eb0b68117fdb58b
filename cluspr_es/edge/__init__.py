"""What this machine keeps on its own disk: keys, and what it has seen of each collection."""
