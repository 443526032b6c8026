"""gRPC, spans, metrics and sessions, through the official protobuf classes. The argument names a scenario."""

import json
import random
import string
import sys
import uuid

import grpc
import requests
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2, logs_service_pb2_grpc
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2, metrics_service_pb2_grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc
from rig import ADDRESS, JSON, PROTOBUF, TIMEOUT_S, TOKEN, post, stored, tailspool

Logs, Traces = logs_service_pb2.ExportLogsServiceRequest, trace_service_pb2.ExportTraceServiceRequest
Metrics = metrics_service_pb2.ExportMetricsServiceRequest
CHANNEL = grpc.insecure_channel(ADDRESS)
SIGNALS = {
    Logs: ("logs", logs_service_pb2_grpc.LogsServiceStub(CHANNEL)),
    Traces: ("traces", trace_service_pb2_grpc.TraceServiceStub(CHANNEL)),
    Metrics: ("metrics", metrics_service_pb2_grpc.MetricsServiceStub(CHANNEL)),
}
SECOND = 10**9
START = 1_780_000_000 * SECOND


def call(request, token=TOKEN, **options):
    metadata = [("authorization", f"Bearer {token}")]
    return SIGNALS[type(request)][1].Export.future(request, TIMEOUT_S, metadata, **options)


def send(request, media_type=PROTOBUF, token=TOKEN):
    body = MessageToJson(request) if media_type == JSON else request.SerializeToString()
    return post(body, media_type, token, f"http://{ADDRESS}/v1/{SIGNALS[type(request)][0]}")


def pairs(attributes):
    def value(it):
        if isinstance(it, int):
            return {"int_value": it}
        return {"string_value": it if isinstance(it, str) else json.dumps(it)}

    return [{"key": key, "value": value(it)} for key, it in attributes.items()]


def resource(more):
    return {"attributes": pairs({"service.name": "s"} | (more or {}))}


def logs(*records, of=None):
    return Logs(resource_logs=[{"resource": resource(of), "scope_logs": [{"log_records": records}]}])


def log(body, attributes=None, **more):
    return {"body": {"string_value": body}, "attributes": pairs(attributes or {})} | more


def traces(*spans, of=None):
    scopes = [{"scope": {"name": "lib"}, "spans": spans}]
    return Traces(resource_spans=[{"resource": resource(of), "scope_spans": scopes}])


def span(number, attributes=None, parent=0, trace=1, **more):
    """It is named after its number, and ends that many seconds after the start."""
    return {
        "name": str(number),
        "trace_id": bytes([trace]) * 16,
        "span_id": bytes([number]) * 8,
        "parent_span_id": bytes([parent]) * 8,
        "start_time_unix_nano": START,
        "end_time_unix_nano": START + number * SECOND,
        "attributes": pairs(attributes or {}),
    } | more


def texts():
    names = [json.loads(line)["name"] for line in tailspool("ls", "--json").splitlines()]
    return {name: [it["text"] for it in stored(name)] for name in names if name != "tailspool.audit"}


def token_with(*flags):
    return tailspool("token", "create", uuid.uuid4().hex[:8], *flags).split()[0]


def summary(name):
    return json.loads(tailspool("summary", name, "--json"))


def grpc_stores_what_http_does():
    for request in logs(log("hello", {"n": 1}, time_unix_nano=START)), traces(span(1, {"n": 1})):
        assert send(request).ok
        for compression in grpc.Compression.NoCompression, grpc.Compression.Gzip:
            assert call(request, compression=compression).result().ByteSize() == 0
    records = [it | {"seq": 0} for it in stored("s")]
    assert records == [records[0]] * 3 + [records[3]] * 3

    def padded(size):
        """A scope's version is not stored."""
        request = Logs(resource_logs=[{"scope_logs": [{"scope": {"version": "1" * size}}]}])
        request.resource_logs[0].scope_logs[0].scope.version = "1" * (2 * size - request.ByteSize())
        return request

    code, line = grpc.StatusCode, logs(log("x"))
    for expected, answer in [
        (code.OK, lambda: call(padded(20 << 20))),
        (code.RESOURCE_EXHAUSTED, lambda: call(padded((20 << 20) + 1))),
        (code.RESOURCE_EXHAUSTED, lambda: call(padded((20 << 20) + 1), compression=grpc.Compression.Gzip)),
        (code.RESOURCE_EXHAUSTED, lambda: call(traces(span(1, events=[{}] * 500_000)))),
        (code.RESOURCE_EXHAUSTED, lambda: call(traces(span(1, {"dump": "\x01" * 4_000_000})))),
        (code.UNIMPLEMENTED, lambda: call(logs(log("x" * 999)), compression=grpc.Compression.Deflate)),
        (code.UNAUTHENTICATED, lambda: call(line, "wrong")),
        (code.PERMISSION_DENIED, lambda: call(line, token_with("--scope", "read"))),
        (code.NOT_FOUND, lambda: call(line, token_with("--scope", "write", "--streams", "other"))),
    ]:
        answered = answer()
        assert answered.code() == expected, (expected, answered.code(), answered.details())
    assert len(stored("s")) == 6


def a_span_is_a_record():
    event = {"name": "retry", "time_unix_nano": START + SECOND, "attributes": pairs({"attempt": 2})}
    link = {"trace_id": b"\x07" * 16, "span_id": b"\x08" * 8}
    status = {"code": 2, "message": "timed out"}
    request = traces(span(2, {"db": "orders"}, 3, kind=3, status=status, events=[event], links=[link]))
    request.resource_spans[0].scope_spans.add(spans=[span(1)])
    assert send(request).ok and send(request, JSON).json() == {}
    first, second, *again = [it | {"seq": 0} for it in stored("s")]
    assert again == [first, second]
    # A scope's own order stands, even against its times.
    assert send(traces(span(2), span(1), of={"service.name": "u"})).ok and texts()["u"] == ["2", "1"]
    assert (first["text"], first.get("level"), first["fields"].get("parent_span_id")) == ("1", None, None)
    assert (second["text"], second["level"], second["source"]) == ("2", "error", "lib")
    assert second["time"].startswith("2026-05-28T20:26:40")
    fields = second["fields"]
    [event], [link] = json.loads(fields.pop("span.events")), json.loads(fields.pop("span.links"))
    assert (event["name"], event["time"][11:19], event["attributes"]) == ("retry", "20:26:41", {"attempt": 2})
    assert (link["trace_id"], link["span_id"]) == ("07" * 16, "08" * 8)
    assert fields == {
        "db": "orders",
        "trace_id": "01" * 16,
        "span_id": "02" * 8,
        "parent_span_id": "03" * 8,
        "span.kind": "client",
        "span.duration_ms": "2000.0",
        "span.status": "error",
        "span.status_message": "timed out",
    }, fields
    request.resource_spans.extend(traces(span(1), span(2), span(3), of={"service.name": "t"}).resource_spans)
    answer = send(request, JSON, token_with("--scope", "write", "--streams", "s"))
    assert answer.json()["partialSuccess"]["rejectedSpans"] == "3"


def metrics_are_counted_as_rejected():
    kinds = ["gauge", "sum", "histogram", "exponential_histogram", "summary"]
    metrics = [{"name": kind, kind: {"data_points": [{}, {}]}} for kind in kinds]
    request = Metrics(resource_metrics=[{"scope_metrics": [{"metrics": metrics}]}])
    partial = call(request).result().partial_success
    assert partial.rejected_data_points == 10 and "not metrics" in partial.error_message
    assert send(request).content == call(request).result().SerializeToString()
    assert send(request, JSON).json()["partialSuccess"]["rejectedDataPoints"] == "10"
    url = f"http://{ADDRESS}/v1/metrics"
    assert post(b"\x0a\x09", url=url).status_code == post("{", JSON, url=url).status_code == 400
    assert send(request, token="wrong").status_code == 401
    assert texts() == {}


def each_session_has_a_stream():
    a, b = {"session.id": "a"}, {"conversation.id": "b"}
    subagent = a | {"gen_ai.conversation.id": "helper"}
    made_up = str(uuid.uuid4())
    for request in [
        logs(log("1", a), log("2", b), log("3"), log("4", subagent), log("5", {"session.id": "x" * 257})),
        logs(log("6"), log("7", b), of=a),
        logs(log("8", a), of={"service.instance.id": "mine"}),
        logs(log("9", a), log("10"), of={"service.instance.id": made_up}),
    ]:
        assert send(request).ok
    expected = {"s": ["3", "5"], "s.a": ["1", "4", "6", "9"], "s.b": ["2", "7"], "s.mine": ["8"]}
    assert texts() == expected | {f"s.{made_up}": ["10"]}, texts()


def a_shipped_session_keeps_its_stream():
    assert send(logs(log("1", {"conversation.id": "b"}))).ok
    tailspool("ship", "s.b", "--otlp", f"http://{ADDRESS}/v1/logs", TAILSPOOL_TOKEN=TOKEN)
    assert list(texts()) == ["s.b"] and len(texts()["s.b"]) > 1, texts()


def a_span_goes_to_the_session_around_it():
    a, b = {"gen_ai.conversation.id": "a"}, {"gen_ai.conversation.id": "b"}
    circle = span(6, parent=7, trace=2), span(7, parent=6, trace=2)
    assert send(
        traces(span(1, parent=2), span(2, parent=3), span(3, a), span(4, parent=5), span(5, b), *circle)
    ).ok
    assert send(traces(span(8))).ok and send(logs(log("9", trace_id=b"\x01" * 16))).ok
    assert send(traces(span(10)), token=token_with("--scope", "write")).ok
    assert texts() == {"s": ["6", "7", "10"], "s.a": ["1", "2", "3"], "s.b": ["4", "5", "8", "9"]}, texts()


def a_token_that_reaches_only_the_service_keeps_its_stream():
    request = logs(log("1", {"session.id": "a"}), log("2"), log("3", {"session.id": "b"}))
    assert send(request, JSON, token_with("--scope", "write", "--streams", "s")).json() == {}
    assert texts() == {"s": ["1", "2", "3"]}


def an_event_keeps_its_name():
    both = {"event_name": "event src/main.rs:7", "attributes": pairs({"event.name": "app.started"})}
    assert send(logs(both, {"event_name": "app.stopped"})).ok
    assert [(it["text"], it["fields"]) for it in stored("s")] == [
        ("app.started", {"event.name": "app.started", "event_name": "event src/main.rs:7"}),
        ("app.stopped", {"event.name": "app.stopped"}),
    ]


def a_cut_character_costs_no_record():
    request = logs(log("cut ###", {"k###": "###v"}), log("whole \U0001f600"))
    assert post(MessageToJson(request).replace("###", r"\ud83d"), JSON).ok
    assert post(MessageToJson(request).replace("###", r"\ude00"), JSON).ok
    # JavaScript's encoder of protobuf writes it so.
    assert post(request.SerializeToString().replace(b"###", b"\xed\xa0\xbd")).ok
    assert post(request.SerializeToString().replace(b"###", b"\xf0\x9f\x98")).ok
    records = stored("s")
    assert [it["text"] for it in records[:6]] == ["cut \ufffd", "whole \U0001f600"] * 3
    assert all(it["fields"] == {"k\ufffd": "\ufffdv"} for it in records[:6:2])
    assert records[6]["text"] == "cut ???"


def spans_are_masked_and_withheld():
    secret = "ghp_" + "".join(random.choices(string.ascii_letters + string.digits, k=36))
    attributes = {"key": secret, "long": f"{'a ' * 3000}{secret}", "session.id": secret}
    event = {"name": "login", "attributes": pairs({"password": "purple-otter-dances"})}
    failed = span(1, attributes, name=secret, status={"code": 2, "message": secret}, events=[event])
    assert send(traces(failed, span(2, name="ERROR private"))).ok
    [name] = texts()
    kept = name + tailspool("logs", name, "--json")
    assert "login" in kept and secret[4:] not in kept and "otter" not in kept, kept

    plain = {"service.name": "plain", "tailspool.plain-logs": "true"}
    assert send(traces(span(1), span(2, {"gen_ai.input.messages": "private"}), of=plain)).ok
    headers = {"authorization": f"Bearer {token_with('--scope', 'read')}"}
    for stream, expected in [(name, [2]), ("plain", ["1", 1])]:
        page = requests.get(f"http://{ADDRESS}/v1/streams/{stream}/records", headers=headers).json()
        assert [it.get("count", it.get("text")) for it in page["records"]] == expected


def chat(**more):
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.conversation.id": "c",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.usage.input_tokens": 100,
        "gen_ai.usage.cache_read.input_tokens": 60,
        "gen_ai.usage.output_tokens": 7,
    } | {f"gen_ai.{key}.messages": value for key, value in more.items()}


def message(role, **part):
    return {"role": role, "parts": [part]}


def what_is_told_twice_and_sent_twice_counts_once():
    # It takes several records.
    asked = [message("user", type="text", content="Mend it. " * 9000)]
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "grep", "error.type": "Timeout"}
    agent = chat() | {"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 200}
    spans = [span(1, chat(), 2), span(2, parent=3), span(3, chat(input=asked), 6), span(4, tool, 6)]
    spans += [span(5, chat(), 6), span(6, agent)]
    name = "gen_ai.client.inference.operation.details"
    events = [
        log("", chat(), event_name=name, time_unix_nano=START + n, trace_id=b"\x01" * 16) for n in (0, 1000)
    ]
    for service, order in [("spans-first", 1), ("events-first", -1)]:
        of = {"service.name": service}
        for request in [traces(*spans, of=of), logs(*events, of=of)][::order] * 2:
            assert send(request).ok
        told = summary(f"{service}.c")
        keys = [
            "input_tokens",
            "cache_read_tokens",
            "output_tokens",
            "tool_calls",
            "failed_tool_calls",
            "outcome",
        ]
        assert [told[key] for key in keys] == [80, 120, 14, 1, 1, "succeeded"], told
        assert told["prompt"]["text"].startswith("Mend it.") and told["cost_usd"] > 0
        assert tailspool("logs", f"{service}.c", "--conversation").count("grep") == 1


def a_library_alone_tells_calls_through_its_messages():
    history = [
        message("user", type="text", content="Is it raining?"),
        message("assistant", type="tool_call", id="call_1", name="weather", arguments='{"query": "Oslo"}'),
        message("tool", type="tool_call_response", id="call_1", response="rain"),
        message("assistant", type="text", content="It is."),
    ]
    first, second = chat(input=history[:1], output=history[1:2]), chat(input=history[:3], output=history[3:])
    assert send(traces(span(1, first), span(2, second, trace=2))).ok
    told = summary("s.c")
    assert (told["tool_calls"], told["output_tokens"], told["last_message"]["text"]) == (1, 14, "It is."), (
        told
    )
    shown = tailspool("logs", "s.c", "--conversation")
    assert [shown.count(word) for word in ("Is it raining?", "Oslo", "It is.")] == [1, 1, 1], shown


def services_that_share_a_conversation_each_count():
    for number, service in enumerate(["front", "worker", "front", "worker"], 1):
        assert send(traces(span(number, chat()), of={"service.name": service})).ok
    used = json.loads(tailspool("usage", "--by", "agent", "--since", "2026-01-01", "--json"))
    assert (used["runs"], used["output_tokens"]) == (2, 28), used


globals()[sys.argv[1]]()
