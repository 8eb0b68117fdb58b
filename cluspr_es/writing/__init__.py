"""Everything that changes a collection, under its lease."""
