"""Abstracts, the placing of new tokens, and when and how to cluster again."""
