"""The manifest, and the right to replace it."""
