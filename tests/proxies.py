"""Two things to put before a server, on loopback: nginx with TLS and logins, and a relay that records every byte."""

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
        listen 127.0.0.1:{port} ssl; ssl_certificate ours.pem; ssl_certificate_key ours.key;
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
    """Yields its URL. The folder gets its certificate, ours.pem, and an unrelated one, theirs.pem."""
    for name in ("ours", "theirs"):
        options = f"-newkey rsa:2048 -nodes -days 2 -subj /CN={name} -keyout {name}.key -out {name}.pem"
        command = f"openssl req -x509 {options} -addext subjectAltName=IP:127.0.0.1"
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
def recording(server):
    """Yields its URL and a list that gains each direction of each connection."""
    streams, target = [], urlsplit(server)

    def pump(source, sink):
        streams.append(seen := bytearray())
        with suppress(OSError):
            while data := source.recv(1 << 16):
                seen += data
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((target.hostname, target.port)) as upstream:
                threading.Thread(target=pump, args=(self.request, upstream), daemon=True).start()
                pump(upstream, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{relay.server_address[1]}", streams
        finally:
            relay.shutdown()
