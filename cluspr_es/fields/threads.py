"""The fields by which mail belongs to a conversation."""

import hashlib
import re

THREAD, MESSAGE_ID = "thread", "message_id"
THREAD_ID = re.compile(r"t[0-9a-f]{15}")


def thread_of(message_id: str) -> str:
    """Of the conversation that a message began: one word, which needs no quoting in a query."""
    return "t" + hashlib.sha256(message_id.encode()).hexdigest()[:15]
