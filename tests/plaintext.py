"""What a real server answers for the same documents in the clear."""

import json
import urllib.request
import uuid


class Plain:
    """A plaintext index on the real server, with the default mapping."""

    def __init__(self, server, settings):
        self.url = f"{server}/plain-{uuid.uuid4().hex[:10]}"
        self.ask("PUT", "", {"settings": settings})

    def ask(self, method, path, body=None):
        data = body if isinstance(body, bytes) else body and json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {"content-type": "application/json"}, method=method)
        with urllib.request.urlopen(request) as response:
            return json.load(response)


def ndjson(*lines):
    return "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines).encode()
