"""The field that the collection itself gives every document."""

TOPIC = "_topic"  # its main topic; also `topic`, unless documents have a field of that name
