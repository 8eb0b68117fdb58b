"""Immutable files as sealed pages: writing, reading and caching them."""
