"""Ranked, semantic search over documents kept encrypted in an untrusted store."""
