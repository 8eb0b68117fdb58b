"""One batch of documents as stored: its text, tables and postings."""
