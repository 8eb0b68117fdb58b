"""The edge service: part of Elasticsearch's API, and a search page, over one collection."""
