"""OpenTelemetry's SDK and protobuf classes against the real binary. The argument names a scenario."""

import email.utils
import functools
import gzip
import json
import os
import random
import socket
import ssl
import string
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import grpc
import requests
from google.protobuf.json_format import MessageToJson
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.logs import SeverityNumber
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest as Request
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse as Response
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from rig import ADDRESS, JSON, PROTOBUF, TIMEOUT_S, TOKEN, URL, post, stored, tailspool


def resource(service, *records):
    attributes = [{"key": "service.name", "value": {"string_value": service}}]
    return {"resource": {"attributes": attributes}, "scope_logs": [{"log_records": records}]}


def encoded(*resources):
    return Request(resource_logs=resources).SerializeToString()


def exporting(instance, compression=Compression.NoCompression):
    attributes = {"service.name": "agent", "service.instance.id": instance, "host.name": "h"}
    provider = LoggerProvider(resource=Resource(attributes | {"process.command_args": ["-p", "private"]}))
    headers = {"authorization": f"Bearer {TOKEN}"}
    exporter = OTLPLogExporter(URL, headers=headers, compression=compression, timeout=TIMEOUT_S)
    provider.add_log_record_processor(BatchLogRecordProcessor(exporter))
    return provider


def the_sdk_exports_into_a_stream_for_each_instance():
    secret = "ghp_" + "".join(random.choices(string.ascii_letters + string.digits, k=36))
    for instance, compression in [("one", Compression.NoCompression), ("two", Compression.Gzip)]:
        provider = exporting(instance, compression)
        logger = provider.get_logger("tools")
        attributes = {"n": 3, "ok": True, "ratio": 0.5, "tags": ["a", "b"]}
        logger.emit(
            body="slow\ncall",
            severity_number=SeverityNumber.WARN3,
            timestamp=10**18 + 1000,
            attributes=attributes,
        )
        logger.emit(body=f"key {secret}", attributes={"seen": secret}, severity_number=SeverityNumber.FATAL)
        for number in range(700):
            logger.emit(body=str(number))
        assert provider.force_flush(TIMEOUT_S * 1000)
        first, second, *rest = stored(f"agent.{instance}")
        assert first == {
            "kind": "line",
            "seq": 1,
            "time": "2001-09-09T01:46:40.000001Z",
            "source": "tools",
            "via": "root",
            "level": "warn",
            "text": "slow\ncall",
            "fields": {
                "n": "3",
                "ok": "true",
                "ratio": "0.5",
                "tags": '["a","b"]',
                "resource.host.name": "h",
            },
        }, first
        assert second["level"] == "error" and str(second).count("[redacted:") == 2
        assert [it["text"] for it in rest] == [str(number) for number in range(700)]


def prompts_and_tool_output_are_content():
    provider = exporting("one")
    emit = functools.partial(provider.get_logger("agent").emit, severity_number=SeverityNumber.INFO)
    keys = ["prompt", "gen_ai.input.messages", "gen_ai.tool.call.result", "tool_parameters", "output.value"]
    for key in keys:
        emit(body="event", attributes={key: "private"})
    emit(body="event", attributes={"details": {"said": "private"}})
    emit(body="event", attributes={"details": '[{"said": "private"}]'})
    emit(body="event", attributes={"prompt": "private " * 2000})
    emit(body={"role": "user", "said": "private"})
    emit(body="private", event_name="gen_ai.user.message")
    emit(body="usage", attributes={"prompt_length": 7, "gen_ai.usage.input_tokens": 3})
    assert provider.force_flush(TIMEOUT_S * 1000)
    assert all("private" in str(it) for it in stored("agent.one")[:10])
    token = tailspool("token", "create", "reader", "--scope", "read").split()[0]
    page = requests.get(
        f"http://{ADDRESS}/v1/streams/agent.one/records", headers={"authorization": f"Bearer {token}"}
    )
    assert [it.get("count", it.get("text")) for it in page.json()["records"]] == [10, "usage"]
    assert "private" not in page.text


def json_and_protobuf_store_the_same():
    trace, span = "5b8efff798038103d269b633813fc60c", "eee19b7ec3c1b174"
    values = [{"int_value": -(2**60)}, {"bytes_value": b"\xff\xfe"}, {"double_value": float("inf")}, {}]
    record = {
        "observed_time_unix_nano": 2**63,
        "severity_number": 6,
        "body": {"bytes_value": b"\xff raw"},
        "attributes": [{"key": f"k{n}", "value": value} for n, value in enumerate(values)],
        "trace_id": bytes.fromhex(trace),
        "span_id": bytes.fromhex(span),
    }
    request = Request(resource_logs=[resource("s", record)])
    answer = post(request.SerializeToString())
    assert (answer.status_code, answer.headers["content-type"], answer.content) == (200, PROTOBUF, b"")
    # As protobuf's printer writes it, and as the specification does.
    assert post(MessageToJson(request), JSON).json() == {}
    document = json.loads(MessageToJson(request, use_integers_for_enums=True))
    changes = {"traceId": trace.upper(), "spanId": span, "observedTimeUnixNano": 2**63, "severityText": None}
    document["resourceLogs"][0]["scopeLogs"][0]["logRecords"][0] |= changes | {"future": [1]}
    zipped = gzip.compress(json.dumps(document).encode())
    assert post(zipped, f"{JSON}; charset=utf-8", **{"content-encoding": "gzip"}).json() == {}
    first, *others = [it | {"seq": 0} for it in stored("s")]
    assert others == [first, first]
    assert (first["level"], first["bytes"], first["time"][:4]) == ("debug", "/yByYXc=", "2262")
    expected = {"k0": str(-(2**60)), "k1": "//4=", "k2": "inf", "k3": "", "trace_id": trace, "span_id": span}
    assert first["fields"] == expected, first


def refusals_and_partial_successes_are_otlps_own():
    line = {"body": {"string_value": "x"}}
    token = tailspool("token", "create", "some", "--scope", "write", "--streams", "mine*").split()[0]
    both = Request(resource_logs=[resource("mine", line), resource("theirs", line, line)])
    partial = Response.FromString(post(both.SerializeToString(), token=token).content).partial_success
    assert partial.rejected_log_records == 2 and "theirs" in partial.error_message
    assert post(MessageToJson(both), JSON, token).json()["partialSuccess"]["rejectedLogRecords"] == "2"
    reader = tailspool("token", "create", "reader", "--scope", "read").split()[0]
    for status, code, answer in [
        (404, 5, post(encoded(resource("theirs", line)), token=token)),
        (401, 16, post(b"", token="wrong")),
        (403, 7, post(b"", token=reader)),
        (400, 3, post(encoded(resource("cut", line))[:-1])),
        (400, 3, post(b"plain", **{"content-encoding": "gzip"})),
        (413, 8, post(gzip.compress(bytes(21 << 20)), **{"content-encoding": "gzip"})),
        (413, 8, post(b"\x0a\x00" * 500_001)),
    ]:
        refusal = Status.FromString(answer.content)
        assert (answer.status_code, refusal.code) == (status, code) and refusal.message, refusal
    for body in ["", "[]", '{"resourceLogs":3}', '{"resourceLogs":' + "[" * 1000]:
        answer = post(body, JSON)
        assert (answer.status_code, answer.json()["code"]) == (400, 3)
    assert post(b"x", "text/plain").status_code == 415
    assert post(b"").status_code == post("{}", JSON).status_code == 200

    assert post(encoded(resource("tailspool.audit", line), resource("../a b", line), resource("", line))).ok
    names = [json.loads(it)["name"] for it in tailspool("ls", "--json").splitlines()]
    stems = sorted(name.rsplit("-", 1)[0] for name in names if name != "tailspool.audit")
    assert stems == ["a-b", "mine", "tailspool-audit", "unknown_service"], names


def what_is_impossible_or_not_served_gets_a_clear_error():
    for nanos in [-1, "-1", str(2**64), "soon"]:
        records = [{"body": {"stringValue": "lost"}}, {"timeUnixNano": nanos}]
        answer = post(json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}), JSON)
        assert answer.status_code == 400 and answer.json()["message"], answer.text
    assert "unknown_service" not in tailspool("ls")
    assert post(encoded(resource("s", {"time_unix_nano": 2**64 - 1}))).ok
    assert stored("s")[0]["time"].startswith("2554-")

    export = grpc.insecure_channel(ADDRESS).unary_unary(
        "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export"
    )
    assert export.future(b"", timeout=TIMEOUT_S).code() == grpc.StatusCode.UNIMPLEMENTED


class Receiver(HTTPServer):
    """Answers from a script of (status, headers, body), and then with success. It is down until started."""

    def __init__(self, *script, limit=1 << 20):
        super().__init__((ADDRESS.split(":")[0], 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.url = "http://{}:{}/v1/logs".format(*self.server_address)
        self.script, self.limit = list(script), limit
        self.tries, self.requests, self.changed = [], [], threading.Condition()

    def server_bind(self):
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def start(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def records(self):
        return [it for request in self.requests for it in request.resource_logs[0].scope_logs[0].log_records]

    def texts(self):
        return [it.body.string_value for it in self.records()]

    def wait_for(self, text):
        with self.changed:
            assert self.changed.wait_for(lambda: text in self.texts(), TIMEOUT_S)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["content-length"]))
        server.tries.append((time.time(), self.headers))
        status, headers, answer = server.script.pop(0) if server.script else (200, {}, b"")
        status = 413 if len(body) > server.limit else status
        if status in (200, None):
            with server.changed:
                plain = gzip.decompress(body) if self.headers["content-encoding"] else body
                server.requests.append(Request.FromString(plain))
                server.changed.notify_all()
        if status is None:
            return self.connection.shutdown(socket.SHUT_RDWR)
        self.send_response(status)
        for name, value in ({"content-type": PROTOBUF, "content-length": len(answer)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


def values(attributes):
    return {it.key: getattr(it.value, it.value.WhichOneof("value")) for it in attributes}


def numbered(numbers):
    return "".join(f"{number}\n" for number in numbers).encode()


def records_and_gaps_decode_with_the_official_classes():
    script = r"""echo 'ERROR boom' >&2; echo '{"prompt":"x"}' >&2; printf '\377' >&2"""
    tailspool("run", "--name", "s", "--label", "team=a", "--plain-logs", "--", "sh", "-c", script)
    gap = json.dumps({"kind": "gap", "reason": "overflow", "lost": 7})
    headers = {"authorization": f"Bearer {TOKEN}", "content-type": "application/x-ndjson"}
    assert requests.post(f"http://{ADDRESS}/v1/streams/s/records", gap, headers=headers).ok
    receiver = Receiver().start()
    settings = {"OTEL_EXPORTER_OTLP_HEADERS": "x-key=a%20b+c", "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"}
    assert tailspool("ship", "s", "--otlp", receiver.url, **settings) == ""
    sent = receiver.tries[0][1]
    assert (sent["x-key"], sent["content-encoding"], sent["authorization"]) == ("a b+c", "gzip", None)
    named = values(receiver.requests[0].resource_logs[0].resource.attributes)
    assert (named["service.name"], named["tailspool.label.team"]) == ("s", "a")

    _, boom, prompt, raw, exited, gap = records = receiver.records()
    attributes = [values(it.attributes) for it in records]
    assert [it["tailspool.seq"] for it in attributes] == [1, 2, 3, 4, 5, 6]
    assert len({it["log.record.uid"] for it in attributes}) == 6
    assert (boom.body.string_value, boom.severity_number, boom.severity_text) == ("ERROR boom", 17, "ERROR")
    assert abs(boom.time_unix_nano / 1e9 - time.time()) < 3600
    assert attributes[1]["tailspool.source"] == "stderr" and "tailspool.content" not in attributes[1]
    assert attributes[2]["tailspool.content"] is True and "prompt" in prompt.body.string_value
    assert raw.body.bytes_value == b"\xff" and attributes[3]["tailspool.partial"] is True
    assert (exited.event_name, attributes[4]["code"]) == ("exited", "0")
    assert (gap.event_name, gap.severity_number) == ("tailspool.gap", 13)
    assert (attributes[5]["tailspool.reason"], attributes[5]["tailspool.lost"]) == ("overflow", 7)


def a_shipper_remembers_how_far_and_tells_what_retention_took():
    receiver, rng = Receiver(limit=100_000).start(), random.Random(1)
    tailspool("record", "s", "--max-size", "1MiB", stdin=numbered(range(3000)))
    for _ in range(2):
        tailspool("ship", "s", "--otlp", receiver.url)
    assert receiver.texts() == [str(number) for number in range(3000)]
    lines = (" ".join(f"{rng.getrandbits(28):x}" for _ in range(120)) for _ in range(5000))
    tailspool("record", "s", stdin=numbered(lines))
    tailspool("prune")
    tailspool("ship", "s", "--otlp", receiver.url)
    gap, *rest = [values(it.attributes) for it in receiver.records()[3000:]]
    assert gap["tailspool.reason"] == "retention"
    assert [it["tailspool.seq"] for it in rest] == list(range(3001 + gap["tailspool.lost"], 8001))


def a_follower_outlasts_a_receiver_that_is_down():
    receiver = Receiver((None, {}, b""))
    tailspool("record", "s", stdin=b"one\n")
    command = ["tailspool", "ship", "s", "-f", "--otlp", f"{receiver.url}?key=private"]
    shipper = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    try:
        notice = shipper.stderr.readline()
        assert "retrying" in notice and "private" not in notice
        receiver.start().wait_for("one")
        tailspool("record", "s", stdin=b"two\n")
        receiver.wait_for("two")
        shipper.terminate()
        assert shipper.wait(TIMEOUT_S) == 0
    finally:
        shipper.kill()
    tailspool("ship", "s", "--otlp", command[-1])
    # The first answer was lost.
    assert receiver.texts() == ["one", "one", "two"]
    assert receiver.records()[0] == receiver.records()[1]


def a_shipper_that_is_killed_again_and_again_sends_each_record_at_least_once():
    receiver = Receiver().start()
    for start in range(0, 10_000, 1000):
        tailspool("record", "s", stdin=numbered(range(start, start + 1000)))
        with subprocess.Popen(["tailspool", "ship", "s", "-f", "--otlp", receiver.url]) as shipper:
            try:
                receiver.wait_for(str(start))
            finally:
                shipper.kill()
    tailspool("ship", "s", "--otlp", receiver.url)
    assert list(dict.fromkeys(receiver.texts())) == [str(number) for number in range(10_000)]
    uids = {values(it.attributes)["log.record.uid"] for it in receiver.records()}
    assert len(uids) == 10_000


def only_what_the_specification_allows_is_retried():
    tailspool("record", "s", stdin=b"one\ntwo\n")
    date = int(time.time()) + 3
    asked = [{"retry-after": email.utils.formatdate(date, usegmt=True)}, {"retry-after": "1"}, {}, {}]
    receiver = Receiver(*zip([503, 429, 502, 504], asked, [b""] * 4, strict=True)).start()
    tailspool("ship", "s", "--otlp", receiver.url)
    times = [when for when, _ in receiver.tries]
    assert len(times) == 5 and times[1] >= date and times[2] - times[1] >= 1
    assert receiver.texts() == ["one", "two"]

    refusal = Status(code=3, message="no \x1b[2Jthanks").SerializeToString()
    receiver = Receiver((400, {}, refusal), (500, {}, b"")).start()
    said = tailspool("ship", "s", "--otlp", receiver.url, exits=1)
    assert "thanks" in said and "\x1b" not in said and "2 records of s" in said
    assert "500" in tailspool("ship", "s", "--otlp", receiver.url, exits=1)
    tailspool("ship", "s", "--otlp", receiver.url)
    assert (len(receiver.tries), receiver.texts()) == (3, ["one", "two"])

    partial = Response(partial_success={"rejected_log_records": 1, "error_message": "too old"})
    receiver = Receiver((200, {}, partial.SerializeToString())).start()
    said = tailspool("ship", "s", "--otlp", receiver.url)
    assert "rejected 1 of 2 records" in said and "too old" in said
    assert tailspool("ship", "s", "--otlp", receiver.url) == "" and len(receiver.tries) == 1
    assert "private" not in tailspool("ship", "s", "--otlp", f"http://a:private@{ADDRESS}/", exits=2)


def a_refusal_ends_a_follower_after_the_other_streams():
    for name in "ab":
        tailspool("record", name, stdin=name.encode() + b"\n")
    for streams in (["a", "b"], ["--all"]):
        receiver = Receiver((400, {}, b"")).start()
        said = tailspool("ship", *streams, "-f", "--otlp", receiver.url, exits=1)
        assert "status 400" in said and "1 record of a was not shipped" in said, said
        assert (len(receiver.tries), receiver.texts()) == (2, ["b"])
        tailspool("ship", *streams, "--otlp", receiver.url)
        assert receiver.texts() == ["b", "a"]


def first_notice(*args, **settings):
    """Of a shipper that will try on."""
    command = ["tailspool", "ship", *args]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | settings) as shipper:
        try:
            return shipper.stderr.readline()
        finally:
            shipper.kill()


def the_exporters_certificates_are_used():
    tailspool("record", "s", stdin=b"one\n")
    receiver = Receiver()
    with tempfile.TemporaryDirectory() as folder:
        for name in "server", "client":
            request = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
            request += (
                f" -addext subjectAltName=IP:{receiver.server_address[0]} -keyout {name}.key -out {name}.pem"
            )
            subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=f"{folder}/client.pem")
        tls.load_cert_chain(f"{folder}/server.pem", f"{folder}/server.key")
        tls.verify_mode = ssl.CERT_REQUIRED
        receiver.socket = tls.wrap_socket(receiver.socket, server_side=True)
        ship = ["s", "--otlp", receiver.start().url.replace("http:", "https:")]
        trust = {"OTEL_EXPORTER_OTLP_LOGS_CERTIFICATE": f"{folder}/server.pem"}
        key = {"OTEL_EXPORTER_OTLP_CLIENT_KEY": f"{folder}/client.key"}
        own = key | {"OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": f"{folder}/client.pem"}
        assert "cannot reach" in first_notice(*ship, **own) and "cannot reach" in first_notice(*ship, **trust)
        assert "CLIENT_CERTIFICATE" in tailspool("ship", *ship, exits=2, **key)
        gone = {"OTEL_EXPORTER_OTLP_CERTIFICATE": f"{folder}/gone.pem"}
        assert "gone.pem" in tailspool("ship", *ship, exits=2, **gone)
        assert receiver.texts() == []
        tailspool("ship", *ship, **gone, **trust, **own)
        assert receiver.texts() == ["one"]


def the_exporters_timeout_ends_a_request():
    tailspool("record", "s", stdin=b"one\n")
    silent = Receiver()
    silent.server_activate()
    # Without the variable, the first notice would be that of `--timeout`.
    notice = first_notice("s", "--otlp", silent.url, "--timeout", "20s", OTEL_EXPORTER_OTLP_TIMEOUT="100")
    assert "cannot reach" in notice and "retrying" in notice and "global" in notice, notice
    assert "milliseconds" in tailspool(
        "ship", "s", "--otlp", silent.url, exits=2, OTEL_EXPORTER_OTLP_TIMEOUT="9s"
    )
    tailspool("ship", "s", "--otlp", Receiver().start().url, OTEL_EXPORTER_OTLP_TIMEOUT="0")


def lists_of_text_are_content_by_their_names():
    def listing(key, value):
        attribute = {"key": key, "value": {"array_value": {"values": [value]}}}
        return {"severity_text": "INFO", "attributes": [attribute]}

    word = {"string_value": "private"}
    content = [listing(key, word) for key in ("process.command_args", "command", "tool.result")]
    content.append(listing("args", {"array_value": {"values": [word]}}))
    plain = [listing("tags", word), listing("result", {"int_value": 1})]
    assert post(encoded(resource("s", *content, *plain))).ok
    assert [it.get("content", False) for it in stored("s")] == [True] * 4 + [False] * 2


def content_stays_content_when_it_is_shipped_to_a_server():
    lines = '{"text": "plain words", "content": true}\n{"text": "open", "level": "info"}\n'
    headers = {"authorization": f"Bearer {TOKEN}", "content-type": "application/x-ndjson"}
    assert requests.post(f"http://{ADDRESS}/v1/streams/s/records", lines, headers=headers).ok
    tailspool("ship", "s", "--otlp", URL, TAILSPOOL_TOKEN=TOKEN)
    assert [it.get("content", False) for it in stored("s")[2:4]] == [True, False]


globals()[sys.argv[1]]()
