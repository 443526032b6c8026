"""A small network, in a namespace that has nothing else: servers, real proxies, and every client.

Each proxy connects from an address of its own, so a server can tell by which route a client came.
"""

import base64
import json
import os
import queue
import socket
import socketserver
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

HOST, ADDRESS, ADDRESS6 = "logs.corp.test", "192.0.2.10", "2001:db8::10"
PASSWORD = "fake.pw-1"
SOURCES = {"192.0.2.21": "a", "192.0.2.22": "b", "192.0.2.23": "socks5", "192.0.2.24": "socks4"}
# It takes a password, which is written here with more escapes than it needs.
CREDENTIALS = f"me:{quote(PASSWORD).replace('.', '%2E')}@"
A, B = "http://proxy.test:3128", f"http://{CREDENTIALS}proxy.test:3129"
TIMEOUT = 60

children = []


def sh(script):
    subprocess.run(["sh", "-ec", script], check=True, capture_output=True)


def certificate(name, options):
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    sh(f"openssl req -x509 {key} -keyout {name}.key -out {name}.pem {options}")


def tls_context(name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{name}.pem", f"{name}.key")
    context.set_alpn_protocols(["h2", "http/1.1"])
    return context


def listen(handle, port=0):
    class Server(socketserver.ThreadingTCPServer):
        address_family, daemon_threads = socket.AF_INET6, True

        def finish_request(self, connection, peer):
            with suppress(OSError):
                handle(connection, peer[0].removeprefix("::ffff:"))

    server = Server(("::", port), None)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def origin(certificate_name=None):
    """A server that notes how its client came, and answers 404."""
    arrived = queue.Queue()

    def handle(connection, peer):
        route = SOURCES.get(peer, "direct")
        if certificate_name:
            try:
                connection = tls_context(certificate_name).wrap_socket(connection, server_side=True)
            except OSError:
                return arrived.put("refused")
        head = connection.recv(65536).lower()
        # A proxy may send the request's line before its headers.
        while b" http/1." in head and b"\r\n\r\n" not in head and (more := connection.recv(65536)):
            head += more.lower()
        assert base64.b64encode(f"me:{PASSWORD}".encode()).lower() not in head
        arrived.put(f"{route} forwarded" if b"\r\nvia:" in head else route if head else "refused")
        connection.sendall(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")

    server = listen(handle)
    return server, arrived


def splice(one, other):
    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
        with suppress(OSError):
            socket.socket.shutdown(target, socket.SHUT_WR)

    threading.Thread(target=copy, args=(other, one), daemon=True).start()
    copy(one, other)


def socks4(connection, _):
    """A stand-in, since microsocks speaks only version 5."""
    request = connection.recv(512)
    host = request[8:].split(b"\0")[1].decode() or socket.inet_ntoa(request[4:8])
    target = (socket.gethostbyname(host), int.from_bytes(request[2:4]))
    upstream = socket.create_connection(target, source_address=("192.0.2.24", 0))
    connection.sendall(b"\0\x5a" + bytes(6))
    splice(connection, upstream)


def spawn(command, port):
    children.append(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
    deadline = time.monotonic() + TIMEOUT
    while True:
        with suppress(ConnectionRefusedError), socket.create_connection((ADDRESS, port)):
            return
        assert children[-1].poll() is None and time.monotonic() < deadline, command
        time.sleep(0.01)


def start_network():
    Path("hosts").write_text(f"127.0.0.1 localhost\n{ADDRESS} {HOST} {HOST}. other.test proxy.test\n")
    sh("mount --bind hosts /etc/hosts; ip link set lo up")
    for address in [ADDRESS, *SOURCES]:
        sh(f"ip address add {address}/32 dev lo")
    sh(f"ip address add {ADDRESS6}/128 dev lo nodad")
    subprocess.run(["tailspool", "record", "demo"], input=b"hello\n", check=True)


def start_proxies():
    for port, rest in [(3128, "Bind 192.0.2.21"), (3129, f"Bind 192.0.2.22\nBasicAuth me {PASSWORD}")]:
        Path(f"{port}.conf").write_text(f"Port {port}\nListen {ADDRESS}\n{rest}\n")
        spawn(["tinyproxy", "-d", "-c", f"{port}.conf"], port)
    for port, rest in [(1080, []), (1081, ["-u", "me", "-P", PASSWORD])]:
        spawn(["microsocks", "-i", ADDRESS, "-p", str(port), "-b", "192.0.2.23", *rest], port)
    listen(socks4, 1084)
    # The first proxy again, behind TLS.
    certificate("proxy", "-subj /CN=proxy.test")
    Path("nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}\n"
        "stream { server { listen 3443 ssl; ssl_certificate proxy.pem; ssl_certificate_key proxy.key;"
        f" proxy_pass {ADDRESS}:3128; }} }}"
    )
    module = "load_module /usr/lib/nginx/modules/ngx_stream_module.so;"
    spawn(["nginx", "-p", os.getcwd(), "-c", "nginx.conf", "-e", "stderr", "-g", module], 3443)


def kube(url, **cluster):
    config = {
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it"}}],
        "clusters": [{"name": "it", "cluster": {"server": url, **cluster}}],
    }
    Path("kubeconfig").write_text(json.dumps(config))
    return ["tailspool", "collect", "kube", "--once", "--kubeconfig", "kubeconfig"]


def curl(url):
    return ["curl", "--silent", "--show-error", "--http1.1", "--globoff", "--proxy-cacert", "proxy.pem", url]


def ours(*words):
    return lambda url: ["tailspool", *(url if word == "URL" else word for word in words)]


CLIENTS = {
    "curl": curl,
    "--server": ours("ls", "--server", "URL"),
    "ship": ours("ship", "demo", "--to", "URL"),
    "otlp": ours("ship", "demo", "--otlp", "URL"),
    "webhook": ours("run", "--name", "hook", "--webhook", "URL", "--", "false"),
    "mcp": ours("mcp", "--url", "URL"),
    "kube": kube,
    "openshell": ours("collect", "openshell", "box", "--once", "--gateway", "URL"),
}


def attempt(client, host, variables, certificate_name=None, until=None):
    """How the client reached a new server, or "nowhere"; and what it printed. It is ended once it
    has arrived, or with `until` once it has printed that."""
    server, arrived = origin(certificate_name)
    url = f"{'https' if certificate_name else 'http'}://{host}:{server.server_address[1]}"
    Path("ping").write_text('{"jsonrpc":"2.0","id":1,"method":"ping"}\n')
    environment = {**os.environ, "TAILSPOOL_TOKEN": "fake-token", **variables}
    with open("ping") as ping, open("said", "w") as said:
        process = subprocess.Popen(client(url), env=environment, stdin=ping, stdout=said, stderr=said)
    deadline = time.monotonic() + TIMEOUT
    while process.poll() is None and (until not in Path("said").read_text() if until else arrived.empty()):
        assert time.monotonic() < deadline, f"{process.args} hangs: {Path('said').read_text()}"
        time.sleep(0.005)
    process.kill()
    process.wait()
    said = Path("said").read_text()
    assert PASSWORD not in said and CREDENTIALS not in said, said
    try:
        # A client that refuses a certificate may be gone before the server has seen that.
        has_refused = "invalid peer certificate" in said or "curl: (60)" in said
        route = arrived.get(timeout=TIMEOUT if has_refused else 0)
    except queue.Empty:
        route = "nowhere"
    threading.Thread(target=server.shutdown, daemon=True).start()
    return route, said
