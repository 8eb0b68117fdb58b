"""What a hit shows of its document."""
