"""A scripted OpenShell gateway, on the stubs of whichever `openshell` package is importable.

With a package before 0.1 it acts as the real gateway's source of August 2026 does: ids for names,
milliseconds, no cursors, 50 events, buffers for each replica, and NOT_FOUND for the logs of a
workspace that the caller is no member of. It prints its port, then takes one JSON array a line on
stdin, `[method of Script, arguments...]`, and answers each with a JSON line. It ends with its stdin.
A script names a sandbox `NAME`, or `WORKSPACE/NAME` outside the default workspace.
"""

import argparse
import json
import queue
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from openshell._proto import openshell_pb2 as pb
from openshell._proto import openshell_pb2_grpc as stubs

OLD = "timestamp_ms" in pb.SandboxLogLine.DESCRIPTOR.fields_by_name
Code = grpc.StatusCode
LOCK = threading.RLock()


def stamped(message, ms):
    if OLD:
        message.timestamp_ms = ms
    else:
        message.event_time.FromMilliseconds(ms)
    return message


class Sandbox:
    def __init__(self, name, number, workspace):
        self.name, self.id, self.workspace = name, f"id-{number}", workspace
        self.watchers = []
        self.between_polls = []
        self.as_a_watch_begins = []
        self.other_replicas = {}
        self.forget(epoch=0)

    def forget(self, epoch):
        self.epoch, self.count = epoch, 0
        self.tails = {"log": [], "event": []}
        self.trimmed = {"log": "", "event": ""}

    def publish(self, kind, payload):
        self.count += 1
        item = pb.SandboxStreamEvent(**{kind: payload})
        if not (OLD or options.no_cursors):
            item.cursor = f"v1:{self.epoch:04}:{self.count:012}"
        tail = self.tails[kind]
        tail.append(item)
        if len(tail) > (options.window if kind == "log" else 50):
            self.trimmed[kind] = getattr(tail.pop(0), "cursor", "")
        self.tell(item, kind)

    def tell(self, item, kind=None):
        for kinds, inbox in self.watchers:
            if kind is None or kind in kinds:
                inbox.put(item)

    def hang_up(self, code):
        self.tell(code)
        self.watchers = []

    def log(self, lines):
        for line in lines:
            ms = line.pop("ms")
            line = pb.SandboxLogLine(sandbox_id=self.id, **{"level": "INFO", **line})
            self.publish("log", stamped(line, ms))

    def event(self, event):
        ms = event.pop("ms")
        self.publish("event", stamped(pb.PlatformEvent(**event), ms))


class Script:
    def __init__(self):
        self.sandboxes, self.made, self.polls, self.down = {}, 0, 0, False
        self.replica = 0

    def create(self, path):
        self.made += 1
        workspace, _, name = path.rpartition("/")
        self.sandboxes[path] = Sandbox(name, self.made, workspace or "default")

    def delete(self, name, last_lines=()):
        sandbox = self.sandboxes.pop(name)
        if OLD:
            # A watch of the status ends as soon as it sees the deletion, whatever else it has queued.
            for kinds, inbox in sandbox.watchers:
                if "status" in kinds:
                    inbox.put(Code.OK)
        sandbox.log(last_lines)
        sandbox.hang_up(Code.CANCELLED if OLD else Code.OK)

    def use_replica(self, number):
        for sandbox in self.sandboxes.values():
            sandbox.hang_up(Code.UNAVAILABLE)
            sandbox.other_replicas[self.replica] = sandbox.tails
            sandbox.tails = sandbox.other_replicas.pop(number, {"log": [], "event": []})
        self.replica = number

    def log(self, name, lines):
        self.sandboxes[name].log(lines)

    def log_between_polls(self, name, batches):
        self.sandboxes[name].between_polls = batches

    def event(self, name, event):
        self.sandboxes[name].event(event)

    def events_as_a_watch_begins(self, name, events):
        self.sandboxes[name].as_a_watch_begins = events

    def warn(self, name, message):
        warning = pb.SandboxStreamWarning(message=message)
        self.sandboxes[name].tell(pb.SandboxStreamEvent(warning=warning), "log")

    def set_down(self, down):
        self.down = down
        for sandbox in self.sandboxes.values() if down else ():
            sandbox.hang_up(Code.UNAVAILABLE)

    def restart(self):
        for sandbox in self.sandboxes.values():
            sandbox.hang_up(Code.UNAVAILABLE)
            sandbox.forget(sandbox.epoch + 1)

    def set_option(self, name, value):
        setattr(options, name, value)

    def count_polls(self):
        return self.polls

    def count_watchers(self, name):
        return len(self.sandboxes[name].watchers)


class Gateway(stubs.OpenShellServicer):
    def find(self, context, key, value, workspace=None):
        if script.down:
            context.abort(Code.UNAVAILABLE, "the gateway is down")
        authorization = dict(context.invocation_metadata()).get("authorization")
        if authorization != (options.token and f"Bearer {options.token}"):
            context.abort(Code.UNAUTHENTICATED, "invalid token")
        for sandbox in script.sandboxes.values():
            if getattr(sandbox, key) == value and workspace in (None, sandbox.workspace):
                return sandbox
        return None

    def by_id(self, context, sandbox_id):
        sandbox = self.find(context, "id", sandbox_id)
        if sandbox and options.member_of in (None, sandbox.workspace):
            return sandbox
        return context.abort(Code.NOT_FOUND, "sandbox not found")

    def named(self, context, name, request):
        workspace = (request.workspace or "default") if OLD else request.workspace_scope.workspace
        sandbox = self.find(context, "name", name, workspace)
        if options.member_of not in (None, workspace):
            context.abort(Code.PERMISSION_DENIED, f"not a member of workspace '{workspace}'")
        return sandbox or context.abort(Code.NOT_FOUND, "sandbox not found")

    def GetSandbox(self, request, context):
        with LOCK:
            if options.no_lookup:
                context.abort(Code.UNIMPLEMENTED, "no lookup")
            sandbox = self.named(context, request.name, request)
        response = pb.SandboxResponse()
        metadata = response.sandbox.metadata
        metadata.id, metadata.name, metadata.labels["team"] = sandbox.id, sandbox.name, "red"
        return response

    def GetSandboxLogs(self, request, context):
        with LOCK:
            if OLD and options.empty_for_unknown:
                sandbox = self.find(context, "id", request.sandbox_id)
            elif OLD:
                sandbox = self.by_id(context, request.sandbox_id)
            else:
                sandbox = self.named(context, request.sandbox, request)
            script.polls += 1
            tail = sandbox.tails["log"][-(request.lines or 2000) :] if sandbox else []
            if sandbox and sandbox.between_polls:
                sandbox.log(sandbox.between_polls.pop(0))
        return pb.GetSandboxLogsResponse(logs=[item.log for item in tail], buffer_total=len(tail))

    def WatchSandbox(self, request, context):
        wanted = {"log": request.follow_logs, "event": request.follow_events}
        kinds, inbox = [kind for kind in wanted if wanted[kind]], queue.Queue()
        with LOCK:
            if options.no_watch:
                context.abort(Code.UNIMPLEMENTED, "no watch")
            if OLD:
                sandbox = self.by_id(context, request.id)
            else:
                sandbox = self.named(context, request.sandbox, request)
            if request.follow_status or OLD:
                inbox.put(pb.SandboxStreamEvent(sandbox={"metadata": {"id": sandbox.id}}))
            # It subscribes before it reads the tail, so what comes between the two is sent twice.
            echoes = sandbox.tails["log"][-2:] if options.echo and "log" in kinds else []
            while "event" in kinds and sandbox.as_a_watch_begins:
                sandbox.event(sandbox.as_a_watch_begins.pop(0))
                echoes.append(sandbox.tails["event"][-1])
            for kind in kinds:
                for item in self.replay(sandbox, kind, request, context):
                    inbox.put(item)
            for item in echoes:
                inbox.put(item)
            sandbox.watchers.append((kinds + ["status"] * request.follow_status, inbox))
        context.add_callback(lambda: self.leave(sandbox, inbox))
        while not isinstance(item := inbox.get(), Code):
            yield item
        if item != Code.OK:
            context.abort(item, "the watch was cut")

    def leave(self, sandbox, inbox):
        with LOCK:
            sandbox.watchers = [watcher for watcher in sandbox.watchers if watcher[1] is not inbox]
        inbox.put(Code.OK)

    def replay(self, sandbox, kind, request, context):
        tail, cursor = sandbox.tails[kind], getattr(request, "resume_after_cursor", "")
        if not cursor:
            length = (request.log_tail_lines or 200) if kind == "log" else request.event_tail
            return tail[-length:] if length else []
        if not cursor.startswith(f"v1:{sandbox.epoch:04}:") or cursor < sandbox.trimmed[kind]:
            context.abort(Code.OUT_OF_RANGE, "the cursor is no longer available")
        return [item for item in tail if item.cursor > cursor]


def credentials():
    """Makes ca, server and client (.crt and .key) in the working directory; demands a client's."""
    for name in ("ca", "server", "client"):
        command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
            -subj /CN={name} -keyout {name}.key -out {name}.crt"
        if name != "ca":
            command += " -CA ca.crt -CAkey ca.key -addext basicConstraints=critical,CA:FALSE \
                -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(command.split(), check=True, capture_output=True)
    key, certificate, ca = (Path(f).read_bytes() for f in ("server.key", "server.crt", "ca.crt"))
    return grpc.ssl_server_credentials([(key, certificate)], ca, require_client_auth=True)


parser = argparse.ArgumentParser()
parser.add_argument("--window", type=int, default=2000)
parser.add_argument("--token")
parser.add_argument("--member-of", help="the caller's one workspace; without it, an admin's all")
for flag in ("mtls", "no-watch", "no-cursors", "no-lookup", "echo", "empty-for-unknown"):
    parser.add_argument(f"--{flag}", action="store_true")
options = parser.parse_args()
script = Script()

server = grpc.server(ThreadPoolExecutor(32))
stubs.add_OpenShellServicer_to_server(Gateway(), server)
if options.mtls:
    port = server.add_secure_port("127.0.0.1:0", credentials())
else:
    port = server.add_insecure_port("127.0.0.1:0")
server.start()
print(port, flush=True)
for line in sys.stdin:
    method, *arguments = json.loads(line)
    with LOCK:
        print(json.dumps(getattr(script, method)(*arguments)), flush=True)
server.stop(0)
