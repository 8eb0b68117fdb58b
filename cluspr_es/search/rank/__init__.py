"""Which matches are best by BM25."""
