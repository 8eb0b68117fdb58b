"""Measures of search quality and of topics. Nothing else in the package depends on it."""
