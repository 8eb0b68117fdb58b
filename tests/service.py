"""The service as a process, for tests to talk to."""

import http.client
import json
import subprocess
from urllib.parse import urlsplit

import pytest
from conftest import CLUSPR
from elasticsearch import Elasticsearch

TOKEN = "a-token-for-the-tests"


class Service:
    """`cluspr serve` on a free loopback port."""

    def __init__(self, site, *options, token=TOKEN, model="none", env=None):
        self.site, self.index, self.log = site, site.name, site.folder / "service.log"
        command = [CLUSPR, "serve", "--port", "0", "--model", model, "--json", *map(str, options)]
        with self.log.open("w") as log:
            environment = site.environment(CLUSPR_SERVE_TOKEN=token, **env or {})
            self.process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=log)
        self.announced = json.loads(self.process.stdout.readline() or pytest.fail(self.log.read_text()))
        self.url, self.token = self.announced["url"], token or self.announced["token"]
        self.port = urlsplit(self.url).port

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def client(self, **options):
        return Elasticsearch(self.url, **{"api_key": self.token, "max_retries": 0, "request_timeout": 60} | options)

    def ask(self, method, path, body=None, patience=60, **headers):
        """The status and the JSON of an answer. In the path, `@` stands for the index."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=patience)
        headers = {"authorization": f"Bearer {self.token}"} | {k.replace("_", "-"): v for k, v in headers.items()}
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, path.replace("@", self.index), data, headers)
        response = connection.getresponse()
        data, is_json = response.read(), response.headers["content-type"] == "application/json"
        answer = response.status, json.loads(data) if data and is_json else data.decode()
        connection.close()
        return answer
