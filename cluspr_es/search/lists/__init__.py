"""Posting lists as the edge holds them, and sets of document numbers."""
