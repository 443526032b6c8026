"""The official stubs, pointed at the server that ADDRESS and TOKEN name."""

import itertools
import json
import os
import subprocess
import urllib.request

import grpc
from openshell._proto import openshell_pb2 as pb
from openshell._proto import openshell_pb2_grpc

ADDRESS, TOKEN = os.environ["ADDRESS"], os.environ["TOKEN"]
TIMEOUT_S = 90
# A window that does not grow, so that a reader who pauses really holds the server in its replay.
channel = grpc.insecure_channel(ADDRESS, options=[("grpc.http2.bdp_probe", 0)])
stub = openshell_pb2_grpc.OpenShellStub(channel)


def tailspool(*args, stdin="", exits=0):
    ran = subprocess.run(["tailspool", *args], input=stdin, text=True, capture_output=True, check=False)
    assert ran.returncode == exits, ran
    return ran.stdout


def new_token(name, scopes, *flags):
    return tailspool("token", "create", name, "--scope", scopes, *flags).strip()


def stored(name):
    return [json.loads(line) for line in tailspool("logs", name, "--json").splitlines()]


def calling(token=TOKEN):
    return {"metadata": [("authorization", f"Bearer {token}")], "timeout": TIMEOUT_S}


def append(name, words, **extra):
    """A word that starts with `e` is an event; a dict is a record as it is."""

    def record(word):
        if isinstance(word, dict):
            return word
        return {"text": word, **extra} | ({"kind": "event", "reason": "R"} if word[0] == "e" else {})

    body = "".join(json.dumps(record(word)) + "\n" for word in words).encode()
    headers = {"authorization": f"Bearer {TOKEN}", "content-type": "application/x-ndjson"}
    url = f"http://{ADDRESS}/v1/streams/{name}/records"
    urllib.request.urlopen(urllib.request.Request(url, body, headers), timeout=TIMEOUT_S).read()


def push(name, *batches, token=TOKEN):
    requests = [pb.PushSandboxLogsRequest(sandbox_id=name, logs=logs) for logs in batches]
    stub.PushSandboxLogs(iter(requests), **calling(token))


def get(name, token=TOKEN, **request):
    return stub.GetSandboxLogs(pb.GetSandboxLogsRequest(sandbox=name, **request), **calling(token))


def watch(name, token=TOKEN, **request):
    request = {"follow_logs": True, "follow_events": True} | request
    return stub.WatchSandbox(pb.WatchSandboxRequest(sandbox=name, **request), **calling(token))


def text(message):
    return getattr(message, message.WhichOneof("payload")).message


def take(messages, count):
    return [text(message) for message in itertools.islice(messages, count)]


def until(messages, last):
    """The messages before the one with that text. Cursors must rise, and warnings have none."""
    seen = list(itertools.takewhile(lambda message: text(message) != last, messages))
    assert all(bool(it.cursor) != it.HasField("warning") for it in seen)
    cursors = [it.cursor.encode() for it in seen if it.cursor]
    assert cursors == sorted(set(cursors))
    return seen


def replay(name, **request):
    """The texts of a first batch. The snapshot shows that its start has been chosen."""
    messages = watch(name, follow_status=True, **request)
    assert next(messages).HasField("sandbox")
    is_lines = request.get("follow_logs", True)
    last = "last" if is_lines else "end"
    append(name, [last], level="error", source="sandbox")
    seen = until(messages, last)
    messages.cancel()
    return [text(message) for message in seen]


def refused(code, call):
    try:
        answer = call()
        if isinstance(answer, grpc.Call):
            list(answer)
    except grpc.RpcError as error:
        assert error.code() == getattr(grpc.StatusCode, code), error
        return error.details()
    raise AssertionError(f"no {code}")
