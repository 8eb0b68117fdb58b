"""The collection as one commit names it, read as a whole."""
