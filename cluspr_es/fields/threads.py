"""The fields by which mail belongs to a conversation."""

import hashlib

THREAD, MESSAGE_ID = "thread", "message_id"


def thread_of(message_id: str) -> str:
    """Of the conversation that a message began: one word, which needs no quoting in a query."""
    return "t" + hashlib.sha256(message_id.encode()).hexdigest()[:15]
