"""What a query asks, whatever the collection holds."""
