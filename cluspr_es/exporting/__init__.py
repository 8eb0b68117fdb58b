"""What leaves a collection for other programs: originals in a folder, and documents as a table."""
