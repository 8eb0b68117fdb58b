"""What the search page asks of the service. The page itself is in `server/ui`."""
