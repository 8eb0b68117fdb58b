"""Aggregations, exact and over every match."""
