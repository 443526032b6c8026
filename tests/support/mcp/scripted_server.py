"""Usage: scripted_server.py [http [CERTIFICATE KEY]]

A server that misbehaves to order. The `script` in a request's params lists its steps:

    {"write": TEXT}   writes the text, with $ID replaced by the request's id
    {"result": FILE}  answers with the JSON in that file
    {"flood": BYTES}  writes that many bytes with no line break
    {"run": SHELL}    runs a command that shares its stdout
    {"exit": STATUS}  ends the process
    {"close": true}   closes stdout
    {"head": [STATUS, HEADERS]}  on HTTP, starts the response

A GET is answered by the first list of steps in the file `gets.json`, which it takes out.
All that it is sent is added to the file `received`; on HTTP, the headers too.
"""

import json
import os
import ssl
import subprocess
import sys
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def note(received):
    with open("received", "ab") as file:
        file.write(received)


def perform(line, write, head=None):
    note(line)
    parsed = json.loads(line)
    for request in parsed if isinstance(parsed, list) else [parsed]:
        request_id = json.dumps(request.get("id"))
        for step in request.get("params", {}).get("script", []):
            match step:
                case {"write": text}:
                    write(text.replace("$ID", request_id).encode())
                case {"result": name}:
                    result = Path(name).read_bytes()
                    write(b'{"result":%s,"jsonrpc":"2.0","id":%s}\n' % (result, request_id.encode()))
                case {"flood": size}:
                    for _ in range(size >> 20):
                        write(b"x" * (1 << 20))
                case {"run": command}:
                    subprocess.run(command, shell=True, check=True, stdin=subprocess.DEVNULL)
                case {"exit": status}:
                    os._exit(status)
                case {"close": _}:
                    os.close(1)
                case {"head": [status, headers]}:
                    head(status, headers)


def write_stdout(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


class Handler(BaseHTTPRequestHandler):
    def head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def do_POST(self):
        note(f"POST {self.path}\n{self.headers}".encode())
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.path == "/moved":
            self.head(307, {"location": "/mcp"})
        else:
            with suppress(ConnectionError):
                perform(body + b"\n", self.wfile.write, self.head)

    def do_GET(self):
        note(f"GET {self.headers['last-event-id']}\n".encode())
        gets = Path("gets.json")
        steps, *rest = gets.exists() and json.loads(gets.read_text()) or [[{"head": [405, {}]}]]
        gets.write_text(json.dumps(rest))
        perform(json.dumps({"params": {"script": steps}}).encode() + b"\n", self.wfile.write, self.head)

    def do_DELETE(self):
        note(f"DELETE {self.headers['mcp-session-id']}\n".encode())
        self.head(200, {})

    def log_message(self, *_):
        pass


if sys.argv[1:2] == ["http"]:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if sys.argv[2:]:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*sys.argv[2:])
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    print(f"listening on port {server.server_port}", flush=True)
    server.serve_forever()
for line in sys.stdin.buffer:
    perform(line, write_stdout)
