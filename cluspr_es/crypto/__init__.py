"""Keys, tokens and sealing. No other package touches a key or a nonce."""
