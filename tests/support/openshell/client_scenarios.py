"""What the official stubs must see of our server. The argument names a scenario."""

import json
import os
import queue
import random
import signal
import string
import subprocess
import sys
import threading
from pathlib import Path

import grpc
from client_rig import (
    ADDRESS,
    TOKEN,
    append,
    calling,
    channel,
    get,
    new_token,
    openshell_pb2_grpc,
    pb,
    push,
    refused,
    replay,
    stored,
    stub,
    tailspool,
    take,
    text,
    until,
    watch,
)

Line = pb.SandboxLogLine


def numbered(kind, numbers):
    return [f"{kind}{number}" for number in numbers]


def noise(count):
    rng = random.Random(count)
    return [f"l{n} " + " ".join(f"{rng.getrandbits(28):x}" for _ in range(120)) for n in range(count)]


def pushed_lines_come_back_masked_and_otherwise_unchanged():
    secret = "ghp_" + "".join(random.choices(string.ascii_letters + string.digits, k=36))
    denied = "NET:OPEN [MED] DENIED /usr/bin/wget(91) -> files.example.org:443 [policy:- engine:opa]"
    common = {"sandbox_id": "s", "event_time": {"seconds": 1_700_000_000, "nanos": 123_456_000}}
    lines = [
        Line(
            level="WARN", target="a::b", message='two\n"é"\x1b', source="sandbox", fields={"k": "v"}, **common
        ),
        Line(level="OCSF", message=denied, source="sandbox", **common),
        Line(level="DEBUG", message=f"key {secret}", source="gateway", **common),
    ]
    push("s", lines[:1], [], lines[1:])
    lines[2].message = lines[2].message.replace(secret, stored("s")[2]["text"][4:])
    assert "[redacted:" in lines[2].message
    answer = get("s")
    # The time in milliseconds, which is there for older clients.
    answer.DiscardUnknownFields()
    assert list(answer.logs) == lines, answer
    assert [(it["via"], it.get("fields", {}).get("action")) for it in stored("s")[:2]] == [
        ("root", None),
        ("root", "DENIED"),
    ]
    assert take(watch("s"), 3) == [line.message for line in lines]


def get_takes_the_tail_and_then_filters():
    lines = [
        Line(message=f"l{n}", level="ERROR" if n % 10 == 0 else "INFO", source="sandbox" * (n % 2))
        for n in range(2500)
    ]
    for n, line in enumerate(lines):
        line.event_time.seconds = 1000 + n
    push("s", lines)
    append("s", ["event"])

    def got(**request):
        answer = get("s", **request)
        return [line.message for line in answer.logs], answer.buffer_total

    assert got() == (numbered("l", range(500, 2500)), 2000)
    assert got(lines=2**32 - 1) == (numbered("l", range(2500)), 2500)
    assert got(lines=25, min_level="warn") == (["l2480", "l2490"], 25)
    assert got(lines=4, sources=["gateway"]) == (["l2496", "l2498"], 4)
    assert got(since_time={"seconds": 3498}) == (["l2498", "l2499"], 2000)


def get_fits_its_budget_and_keeps_the_newest():
    lines = noise(1500)
    append("s", lines)
    answer = get("s")
    assert 522_000 < answer.ByteSize() <= 524_288 - 5
    assert [line.message for line in answer.logs] == lines[-answer.buffer_total :]

    huge = "l" + "\x01é" * 100_000
    append("huge", [huge])
    parts = get("huge").logs
    assert "".join(part.message for part in parts) == huge
    assert ["tailspool.partial" in part.fields for part in parts] == [True] * (len(parts) - 1) + [False]


def a_first_batch_is_unbroken_whatever_the_tails():
    append("plain", ["l1", "e1", "l2"])
    assert replay("plain") == ["l1", "e1", "l2"]
    rng = random.Random(1)
    fixed = [
        ("eelll", 2, 2),
        ("lllee", 2, 2),
        ("elele", 2, 2),
        ("elllle", 1, 2),
        ("leeel", 2, 1),
        ("el", 0, 0),
    ]
    drawn = [(rng.choices("lle", k=12), rng.randrange(6), rng.randrange(4)) for _ in range(25)]
    for case, (kinds, lines, events) in enumerate(fixed + drawn):
        history = [f"{kind}{n}" for n, kind in enumerate(kinds)]
        append(f"s{case}", history)
        asked = [it for it in history if it[0] == "l"][-(lines or 200) :]
        asked += [it for it in history if it[0] == "e"][::-1][:events]
        start = min(map(history.index, asked), default=len(history))
        assert replay(f"s{case}", log_tail_lines=lines, event_tail=events) == history[start:], history


def a_watch_of_one_kind_gets_just_its_tail():
    history = [f"{kind}{n}" for n in range(300) for kind in "le"]
    for name in "abcd":
        append(name, history)
    assert replay("a", follow_events=False, event_tail=300) == numbered("l", range(100, 300))
    assert replay("b", follow_logs=False, event_tail=2) == ["e298", "e299"]
    assert replay("c", follow_logs=False) == []
    append("d", ["l-kept"], level="warn", source="sandbox")
    append("d", ["l-other"], level="warn", source="gateway")
    append("d", ["l-quiet", "e-quiet"], level="debug", source="sandbox")
    append("d", ["l-old"], level="warn", source="sandbox", time="2001-01-01T00:00:00Z")
    filters = {"log_min_level": "WARN", "log_sources": ["sandbox"], "since_time": {"seconds": 1_500_000_000}}
    assert replay("d", **filters) == ["l-kept", "e-quiet"]


def a_deep_tail_is_held_back_with_counts():
    for name, count in [("within", 10_002), ("beyond", 10_003)]:
        append(name, ["e-old", *numbered("l", range(count - 5)), "e-new", *numbered("l-new", range(5))])
    assert len(replay("within", log_tail_lines=2, event_tail=2)) == 10_004
    warning, *rest = replay("beyond", log_tail_lines=2, event_tail=2)
    assert warning.startswith("held_back: 9,998 log lines and 1 event "), warning
    assert rest == ["e-new", *numbered("l-new", range(5))]

    append("events", ["l1", "l2", *numbered("e", range(10_001)), "l3"])
    warning, *rest = replay("events")
    assert warning.startswith("held_back: 2 log lines and 10,001 events "), warning
    assert rest == ["l3"]


def appends_during_the_first_and_the_resumed_replay_come_in_order():
    history = noise(6000)
    append("s", history)
    messages = watch("s", log_tail_lines=6000)
    seen = [next(messages)]
    append("s", ["e-first", "l-first", "l-stop"])
    seen += until(messages, "l-stop")
    assert [text(it) for it in seen] == [*history, "e-first", "l-first"]
    messages.cancel()

    # The tails are for a first batch alone.
    messages = watch("s", resume_after_cursor=seen[9].cursor, log_tail_lines=1)
    again = [next(messages)]
    append("s", ["e-second", "l-second", "end"])
    again += until(messages, "end")
    assert again[: len(seen) - 10] == seen[10:]
    assert [text(it) for it in again[len(seen) - 10 :]] == ["l-stop", "e-second", "l-second"]


def a_client_that_keeps_reconnecting_misses_nothing():
    history = [f"{'e' if n % 3 else 'l'}{n}" for n in range(600)]
    append("s", history[:1])
    writer = threading.Thread(target=lambda: [append("s", history[n : n + 5]) for n in range(1, 600, 5)])
    seen, cursor = [], ""
    while len(seen) < len(history):
        messages = watch("s", resume_after_cursor=cursor)
        for _ in range(min(17 if seen else 1, len(history) - len(seen))):
            message = next(messages)
            seen.append(text(message))
            cursor = max(cursor, message.cursor)
        messages.cancel()
        if len(seen) == 1:
            writer.start()
    assert seen == history


def a_cursor_is_good_for_its_stream_and_subject_while_its_records_last():
    tailspool("record", "s", "--max-size", "1MiB", stdin="l1\n")
    append("other", ["l1"])
    cursor = next(watch("s")).cursor
    altered = cursor[:57] + "1" + cursor[58:]
    stranger = new_token("stranger", "read")
    refused("INVALID_ARGUMENT", lambda: watch("s", resume_after_cursor="nonsense"))
    refused("INVALID_ARGUMENT", lambda: watch("s", resume_after_cursor=altered))
    refused("INVALID_ARGUMENT", lambda: watch("other", resume_after_cursor=cursor))
    refused("INVALID_ARGUMENT", lambda: watch("s", stranger, resume_after_cursor=cursor))

    tailspool("record", "s", stdin="\n".join(noise(5000)) + "\n")
    tailspool("prune")
    assert "retention" in refused("OUT_OF_RANGE", lambda: watch("s", resume_after_cursor=cursor))
    assert take(watch("s", log_tail_lines=6000), 1)[0].startswith("retention: ")
    cursor = next(watch("s")).cursor
    tailspool("rm", "s")
    refused("NOT_FOUND", lambda: watch("s", resume_after_cursor=cursor))
    append("s", ["l-anew"])
    assert "deleted" in refused("OUT_OF_RANGE", lambda: watch("s", resume_after_cursor=cursor))
    assert next(watch("s")).cursor > cursor


def gaps_and_withheld_content_are_warnings():
    prompt = json.dumps({"prompt": "private"})
    started = {"kind": "event", "reason": "started", "text": "e1", "fields": {"args": "private"}}
    answer, gap = {"text": "private"}, {"kind": "gap", "reason": "overflow", "lost": 7}
    append("s", ["l1", prompt, answer, started, gap, "l2"], level="info")
    reader = new_token("reader", "read")
    messages = watch("s", reader)
    append("s", [prompt, "last"], level="info")
    seen = until(messages, "last")
    starts = ["l1", "withheld: 2 records", "e1", "overflow: 7 records", "l2", "withheld: 1 record"]
    assert [text(it)[: len(start)] for it, start in zip(seen, starts, strict=True)] == starts
    answer = get("s", reader)
    ours = [line.message.split(":")[0] for line in answer.logs if line.source == "tailspool"]
    assert (ours, answer.buffer_total) == (["withheld", "overflow", "withheld"], 3)
    assert "private" not in f"{seen}{answer}"
    assert [line.message for line in get("s").logs].count(prompt) == 2


def tokens_are_checked_and_views_and_refusals_audited():
    append("s", ["l1"])
    append("hidden", ["l1"])
    assert stub.Health(pb.HealthRequest()).status == pb.SERVICE_STATUS_HEALTHY
    reader = new_token("reader", "read,content", "--streams", "s*")
    writer = new_token("writer", "write", "--streams", "s*")
    line = [Line(message="l2")]
    for call in [get, watch, lambda name, token: push(name, line, token=token)]:
        refused("UNAUTHENTICATED", lambda call=call: call("s", "wrong"))
    for call in [get, watch]:
        refused("PERMISSION_DENIED", lambda call=call: call("s", writer))
        refused("NOT_FOUND", lambda call=call: call("hidden", reader))
        refused("NOT_FOUND", lambda call=call: call("s-absent", reader))
        refused("PERMISSION_DENIED", lambda call=call: call("tailspool.audit", reader))
    refused("PERMISSION_DENIED", lambda: push("s", line, token=reader))
    refused("PERMISSION_DENIED", lambda: push("tailspool.audit", line))
    refused("NOT_FOUND", lambda: push("hidden", line, token=writer))

    messages, outbox = watch("s", reader), queue.Queue()
    pushing = stub.PushSandboxLogs.future(iter(outbox.get, None), **calling(writer))
    outbox.put(pb.PushSandboxLogsRequest(sandbox_id="s", logs=line))
    assert take(messages, 2) == ["l1", "l2"]
    tailspool("token", "revoke", "reader")
    tailspool("token", "revoke", "writer")
    refused("UNAUTHENTICATED", lambda: messages)
    refused("UNAUTHENTICATED", pushing.result)
    outbox.put(None)
    trail = [(it["reason"], it["fields"].get("subject")) for it in stored("tailspool.audit")]
    assert {("view", "reader"), ("denied", "reader"), ("denied", "writer")} <= set(trail)


def wrong_calls_get_clear_errors():
    refused("UNIMPLEMENTED", lambda: stub.ListSandboxes(pb.ListSandboxesRequest(), **calling()))
    refused("UNIMPLEMENTED", lambda: channel.unary_unary("/no.Such/Method")(b""))
    for time in [{"seconds": 2**62}, {"seconds": -(2**40)}, {"seconds": 1, "nanos": -1}]:
        bad = [Line(message="lost"), Line(message="lost", event_time=time)]
        why = refused("INVALID_ARGUMENT", lambda bad=bad: push("s", [Line(message="kept")], bad))
        assert "logs[1].event_time" in why
        assert "since_time" in refused("INVALID_ARGUMENT", lambda time=time: get("s", since_time=time))
        assert "since_time" in refused("INVALID_ARGUMENT", lambda time=time: watch("s", since_time=time))
    assert "4 MiB" in refused("RESOURCE_EXHAUSTED", lambda: push("s", [Line(message="x" * (5 << 20))]))
    refused("RESOURCE_EXHAUSTED", lambda: get("s" * 100_000))
    assert "LOUD" in refused("INVALID_ARGUMENT", lambda: get("s", min_level="LOUD"))
    refused("INVALID_ARGUMENT", lambda: push("../s", [Line(message="lost")]))
    assert [it["text"] for it in stored("s")] == ["kept"] * 3


def a_watch_follows_a_runs_status_and_stops_with_it():
    os.mkfifo("go")
    script = "read word < go; echo $word; exit 3"
    append("s", ["l0"])
    messages = watch("s", follow_status=True, follow_events=False, stop_on_terminal=True)
    assert next(messages).sandbox.status.phase == pb.SANDBOX_PHASE_READY
    run = ["run", "--name", "s", "--", "sh", "-c", script]
    threading.Thread(target=tailspool, args=run, kwargs={"exits": 3}).start()
    with open("go", "w") as go:
        go.write("l1\n")
    *lines, last = messages
    assert [text(it) for it in lines] == ["l0", "l1"]
    assert (last.sandbox.status.phase, last.sandbox.status.exit_code) == (pb.SANDBOX_PHASE_ERROR, 3)
    assert (last.sandbox.metadata.name, last.cursor) == ("s", "")


def a_cursor_outlives_a_killed_server_behind_tls():
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
    names = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), *names.split()], capture_output=True, check=True)
    os.environ["TAILSPOOL_DIR"] = os.path.abspath("second")
    token, cursor = new_token("reader", "read"), ""
    serve = "tailspool serve --listen 127.0.0.1:0 --tls-cert cert --tls-key key"
    for line in ["l1", "l2"]:
        tailspool("record", "s", "--plain-logs", stdin=f"{line}\n")
        with subprocess.Popen(serve.split(), stdout=subprocess.PIPE, text=True) as server:
            try:
                address = server.stdout.readline().strip().split("//")[1]
                trust = grpc.ssl_channel_credentials(Path("cert").read_bytes())
                secure = openshell_pb2_grpc.OpenShellStub(grpc.secure_channel(address, trust))
                asked = pb.WatchSandboxRequest(sandbox="s", follow_logs=True, resume_after_cursor=cursor)
                message = next(secure.WatchSandbox(asked, **calling(token)))
            finally:
                server.kill()
        assert text(message) == line
        cursor = message.cursor


def a_stop_tells_watchers_to_come_back():
    append("s", ["l1"])
    messages = watch("s")
    next(messages)
    os.kill(int(os.environ["SERVER_PID"]), signal.SIGTERM)
    assert "stopping" in refused("UNAVAILABLE", lambda: messages)


def calls_are_limited_and_a_push_only_slowed():
    push("s", *[[Line(message="x " * 140_000)] for _ in range(5)])
    assert sum(not it.get("partial") for it in stored("s")) == 5
    assert "a second" in refused("RESOURCE_EXHAUSTED", lambda: [get("s", lines=1) for _ in range(1000)])


def a_flood_of_messages_of_any_size_is_stored_in_order():
    rng = random.Random(2)
    sizes = [rng.choice([0, 1, 1, 1, 7, 300]) for _ in range(400)] + [100_000]
    numbers = iter(range(sum(sizes)))
    push("s", *[[Line(message=f"l{next(numbers)}") for _ in range(size)] for size in sizes])
    assert tailspool("logs", "s", "--raw").split() == numbered("l", range(sum(sizes)))
    assert "100,000" in refused("RESOURCE_EXHAUSTED", lambda: push("s", [Line()] * 100_001))
    push("s")


def a_watcher_that_retention_overtakes_is_warned_with_the_count():
    tailspool("record", "s", "--max-size", "1MiB", stdin="l-first\n")
    messages = watch("s")
    next(messages)
    history = noise(12_000)
    tailspool("record", "s", stdin="\n".join([*history, "last\n"]))
    tailspool("prune")
    seen = until(messages, "last")
    assert any(message.HasField("warning") for message in seen)
    for message in seen:
        if message.HasField("warning"):
            word, count, *_ = text(message).split()
            assert word == "retention:"
            del history[: int(count.replace(",", ""))]
        else:
            assert text(message) == history.pop(0)
    assert not history


def a_search_that_runs_out_of_time_says_so():
    """The server's clock runs fast."""
    tailspool("record", "s", stdin="ERROR l-old\n" + "l\n" * 200_000 + "ERROR l-new\n")
    warning, *rest = replay("s", follow_events=False, log_sources=["sandbox"])
    assert warning.startswith("search_stopped: ") and not rest, warning
    warning, *rest = get("s", lines=1_000_000, min_level="ERROR").logs
    assert (warning.source, warning.message.split()[0]) == ("tailspool", "search_stopped:")
    assert [line.message for line in rest] == ["ERROR l-new", "last"]


def nothing_is_read_while_the_trail_cannot_be_written():
    append("s", ["l-private"])
    obstacle = Path(os.environ["TAILSPOOL_DIR"], "streams/tailspool.audit")
    obstacle.touch()
    for call in [get, watch]:
        assert "audit" in refused("UNAVAILABLE", lambda call=call: call("s"))
    obstacle.unlink()
    assert take(watch("s"), 1) == ["l-private"]


def our_own_collector_reads_each_record_once():
    Path("token").write_text(TOKEN)
    collect = ["collect", "openshell", "s", "--once", "--token-file", "token"]
    for words in (["l0", "e1", "l0"], ["l0", "e2"]):
        append("s", words)
        tailspool("--dir", "copy", *collect, "--gateway", f"http://{ADDRESS}")
    copied = tailspool("--dir", "copy", "logs", "s", "--json", "--strict").splitlines()
    assert sorted(json.loads(line)["text"] for line in copied) == ["e1", "e2", "l0", "l0", "l0"]


globals()[sys.argv[1]]()
