"""Things to put before a server, on loopback: nginx with TLS and logins, a relay that records, and one that meddles."""

import http.client
import http.server
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from opensearch import free_port

PASSWORD, API_KEY = "correct-h0rse", "c2VjcmV0LWFwaS1rZXk="

_NGINX = """
daemon off; master_process off; pid nginx.pid; error_log error.log; events {{}}
http {{
    access_log access.log; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t;
    scgi_temp_path t; client_max_body_size 10m;
    limit_req_zone $server_port zone=few:1m rate=10r/s; limit_req_status 429;
    map $remote_user$uri $forbidden {{ default 1; ~^writer/ 0; reader/_mget 0; }}
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate leaf.pem; ssl_certificate_key leaf.key;
        location / {{
            auth_basic cluspr; auth_basic_user_file users;
            if ($forbidden) {{ return 403; }}
            proxy_pass {server};
        }}
        location /key/ {{
            if ($http_authorization != "ApiKey {key}") {{ return 401 "Refused: $http_authorization"; }}
            proxy_pass {server}/;
        }}
        location /limited/ {{ limit_req zone=few; proxy_pass {server}/; }}
        location /overloaded/ {{ proxy_pass {server}/; }}
        location /overloaded/_bulk {{ return 429; }}
        location /narrow/ {{ client_max_body_size 30k; proxy_pass {server}/; }}
        location /moved/ {{ return 307 /key/_mget; }}
        location /website/ {{ default_type text/html; return 200 "<html>Welcome</html>"; }}
    }}
}}
"""


@contextmanager
def nginx(program, folder, server):
    """Yields its URL. The folder gets its CA, ours.pem, and an unrelated one, theirs.pem. Neither has a keyUsage."""
    leaf = "-CA ours.pem -CAkey ours.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for name, more in (("ours", ""), ("theirs", ""), ("leaf", leaf)):
        options = f"-newkey rsa:2048 -nodes -days 2 -subj /CN={name} -keyout {name}.key -out {name}.pem"
        command = f"openssl req -x509 {options} {more}"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    port = free_port()
    (folder / "users").write_text(f"writer:{{PLAIN}}{PASSWORD}\nreader:{{PLAIN}}{PASSWORD}\n")
    (folder / "nginx.conf").write_text(_NGINX.format(port=port, server=server, key=API_KEY))
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as process:
        try:
            while not (folder / "nginx.pid").exists():  # written once it listens
                assert process.poll() is None, (folder / "error.log").read_text()
                time.sleep(0.02)
            yield f"https://127.0.0.1:{port}"
        finally:
            process.kill()


@contextmanager
def relaying(address, target):
    """Each end is a host and port, or a socket's path. Yields its own, and a list that gains each stream of bytes."""
    streams = []

    def family(end):
        return socket.AF_UNIX if isinstance(end, str) else socket.AF_INET

    def pump(source, sink):
        streams.append(seen := bytearray())
        with suppress(OSError):
            while data := source.recv(1 << 16):
                seen += data
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.socket(family(target)) as upstream:
                upstream.connect(target)
                threading.Thread(target=pump, args=(self.request, upstream), daemon=True).start()
                pump(upstream, self.request)

    class Server(socketserver.ThreadingTCPServer):
        address_family, daemon_threads, request_queue_size = family(address), True, 64

    with Server(address, Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield relay.server_address, streams
        finally:
            relay.shutdown()


@contextmanager
def recording(server):
    target = urlsplit(server)
    with relaying(("127.0.0.1", 0), (target.hostname, target.port)) as ((_, port), streams):
        yield f"http://127.0.0.1:{port}", streams


@contextmanager
def meddling(server, answer=lambda method, path, body, forward: forward()):
    """Yields its URL. `answer` gives each request's status and body; `forward()` gets the server's."""
    target = urlsplit(server)

    class Relay(http.server.BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def relay(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))

            def forward():
                upstream = http.client.HTTPConnection(target.netloc)
                upstream.request(self.command, self.path, body, dict(self.headers))
                with upstream.sock, upstream.getresponse() as reply:
                    return reply.status, reply.read()

            self.close_connection = True
            with suppress(OSError):
                status, reply = answer(self.command, self.path, body, forward)
                head = f"HTTP/1.1 {status} -\r\nContent-Type: application/json\r\nContent-Length: {len(reply)}\r\n\r\n"
                self.wfile.write(head.encode() + reply)
                self.close_connection = False

        do_GET = do_POST = do_PUT = do_DELETE = relay

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{relay.server_address[1]}"
        finally:
            relay.shutdown()
