"""A scripted model behind three APIs: Anthropic's Messages, OpenAI's Responses and Gemini's. It listens on loopback.

A scenario maps a prompt to its steps, and "" to those of any other prompt. Each answer is a line of the ledger, which
is the truth about calls and tokens. Requests without tools (titles and the like) take no step.

  ["bash", COMMAND]  ["background", COMMAND]  ["read", PATH]  ["edit", PATH, OLD, NEW]  ["write", PATH, TEXT]
  ["tool", NAME, INPUT]   ["say", TEXT]   ["fail", STATUS]   ["again"]: go back to the first step
  ["usage", INPUT, CACHED, OUTPUT]: the tokens of each later answer
  ["pace", SECONDS]: the pause after each streamed piece of later answers
  ["say", TEXT, THOUGHT]: thinks first, on Anthropic's API

`{n}` in a command is the number of its step.
"""

import itertools
import json
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Step = list[Any]
PORT = 8900
PIECE = 8  # Characters in each streamed piece of an answer.


def pieces(text: str) -> list[str]:
    return [text[at : at + PIECE] for at in range(0, len(text), PIECE)]


def names_in(namespace: Json) -> list[str]:
    return [tool["name"] for tool in namespace.get("tools", [])]


def block_events(index: int, block: Json, deltas: list[Json]) -> list[Json]:
    return [
        {"type": "content_block_start", "index": index, "content_block": block},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


class Model(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, scenario: dict[str, list[Step]], ledger: Path, repo: Path) -> None:
        super().__init__(("127.0.0.1", PORT), Handler)
        self.steps = {prompt: self.play(steps) for prompt, steps in scenario.items()}
        self.ledger = ledger
        self.repo = repo
        self.lock = threading.Lock()
        self.usage = [1000, 5000, 200]
        self.pace = 0.0

    def play(self, steps: list[Step]) -> Iterator[Step]:
        for n, step in enumerate(itertools.cycle(steps[:-1]) if steps[-1] == ["again"] else steps):
            if step[0] == "usage":
                self.usage = step[1:]
            elif step[0] == "pace":
                self.pace = step[1]
            else:
                yield ["bash", step[1].replace("{n}", str(n))] if step[0] == "bash" else step

    def answer(self, request: Json) -> Step:
        prompt = next((prompt for prompt in self.steps if prompt and prompt in json.dumps(request)), "")
        main = bool(request.get("tools"))
        with self.lock, self.ledger.open("a") as ledger:
            step = (
                next(self.steps[prompt], ["say", "Nothing more to do."]) if main else ["say", "Fix rounding"]
            )
            usage = (
                {} if step[0] == "fail" else dict(zip(("input", "cached", "output"), self.usage, strict=True))
            )
            ledger.write(
                json.dumps({"time": time.time(), "prompt": prompt, "main": main, "step": step} | usage) + "\n"
            )
        return step

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # An agent that is stopped hangs up.
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    server: Model

    def log_message(self, *_: object) -> None:
        pass

    def send(self, body: Json | str, status: int = 200) -> None:
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("content-type", "text/event-stream" if isinstance(body, str) else "application/json")
        self.send_header("content-length", str(len(data)))
        if status >= 500:
            self.send_header("retry-after-ms", "10")  # OpenCode would take minutes to give up.
        self.end_headers()
        for event in data.splitlines(keepends=True):
            self.wfile.write(event)
            if event == b"\n":
                time.sleep(self.server.pace)

    def send_events(self, events: list[Json]) -> None:
        self.send("".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events))

    def do_GET(self) -> None:
        self.send({}, 404)

    do_HEAD = do_GET

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "count_tokens" in self.path or "countTokens" in self.path:
            return self.send({"input_tokens": 100, "totalTokens": 100})
        step = self.server.answer(request)
        if step[0] == "fail":
            kind, text = (
                ("authentication_error", "invalid x-api-key")
                if step[1] == 401
                else ("overloaded_error", "Overloaded")
            )
            return self.send(
                {"type": "error", "error": {"type": kind, "message": text, "code": step[1]}}, step[1]
            )
        api = (
            self.anthropic
            if "/messages" in self.path
            else self.openai
            if "/responses" in self.path
            else self.gemini
        )
        return api(request, step, uuid.uuid4().hex[:20])

    def anthropic_call(self, request: Json, step: Step) -> tuple[str, Json]:
        """Claude Code, OpenCode and pi name the same tools differently."""
        kind, *given = step
        if kind == "tool":
            return given[0], given[1]
        tool = next(t for t in request["tools"] if t["name"].lower() == kind.replace("background", "bash"))
        keys = tool["input_schema"]["properties"]
        if kind in ("bash", "background"):
            extra = {"description": "Run it", "run_in_background": kind == "background"}
            return tool["name"], {"command": given[0]} | {
                key: extra[key] for key in extra if key in keys and extra[key]
            }
        first, second = [*given[1:], "", ""][:2]
        values = dict.fromkeys(("file_path", "filePath", "path"), str(self.server.repo / given[0]))
        values |= {
            "content": first,
            "old_string": first,
            "oldString": first,
            "new_string": second,
            "newString": second,
        }
        edits = {"edits": [{"oldText": first, "newText": second}]} if "edits" in keys else {}
        return tool["name"], {key: value for key, value in values.items() if key in keys} | edits

    def anthropic(self, request: Json, step: Step, name: str) -> None:
        fresh, cached, output = self.server.usage
        if step[0] == "say":
            block: Json = {"type": "text", "text": ""}
            whole = {"text": step[1]}
            stop = "end_turn"
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(step[1])]
        else:
            tool, given = self.anthropic_call(request, step)
            block = {"type": "tool_use", "id": f"toolu_{name}", "name": tool, "input": {}}
            whole = {"input": given}
            stop = "tool_use"
            deltas = [
                {"type": "input_json_delta", "partial_json": piece} for piece in pieces(json.dumps(given))
            ]
        usage = {
            "input_tokens": fresh,
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": 0,
            "output_tokens": 1,
        }
        message = {"id": f"msg_{name}", "type": "message", "role": "assistant", "model": request["model"]}
        if not request.get("stream"):
            return self.send(
                message
                | {
                    "content": [block | whole],
                    "stop_reason": stop,
                    "usage": usage | {"output_tokens": output},
                }
            )
        blocks = [(block, deltas)]
        if step[0] == "say" and step[2:]:
            thoughts = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(step[2])]
            signature = {"type": "signature_delta", "signature": "signed"}
            blocks.insert(0, ({"type": "thinking", "thinking": ""}, [*thoughts, signature]))
        return self.send_events([
            {"type": "message_start", "message": message | {"content": [], "stop_reason": None, "usage": usage}},
            *(event for index, block in enumerate(blocks) for event in block_events(index, *block)),
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": output}},
            {"type": "message_stop"},
        ])  # fmt: skip

    def openai(self, request: Json, step: Step, name: str) -> None:
        fresh, cached, output = self.server.usage
        kind, *given = step
        tools = [tool.get("name") for tool in request.get("tools", [])]
        command = f"cat {given[0]}" if kind == "read" else given[0]
        item = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": given[0]}],
        }
        if kind in ("edit", "write"):
            change = f"*** Add File: {given[0]}\n+{given[1]}"
            if kind == "edit":
                old = next(
                    line
                    for line in (self.server.repo / given[0]).read_text().splitlines(True)
                    if given[1] in line
                )
                change = f"*** Update File: {given[0]}\n@@\n-{old}+{old.replace(given[1], given[2])}"
            patch = f"*** Begin Patch\n{change}*** End Patch\n"
            item, command = (
                {"type": "custom_tool_call", "name": "apply_patch", "input": patch},
                f"apply_patch <<'E'\n{patch}E\n",
            )
        if kind == "tool":
            item = {"type": "function_call", "name": given[0], "arguments": json.dumps(given[1])}
            for namespace in request["tools"]:
                if given[0] in names_in(namespace):
                    item["namespace"] = namespace["name"]
        elif kind != "say" and not (kind in ("edit", "write") and "apply_patch" in tools):
            tool, key = ("exec_command", "cmd") if "exec_command" in tools else ("shell_command", "command")
            item = {"type": "function_call", "name": tool, "arguments": json.dumps({key: command})}
        item |= {"id": f"msg_{name}"} if kind == "say" else {"id": f"fc_{name}", "call_id": f"call_{name}"}
        usage = {
            "input_tokens": fresh + cached, "input_tokens_details": {"cached_tokens": cached}, "output_tokens": output,
            "output_tokens_details": {"reasoning_tokens": 0}, "total_tokens": fresh + cached + output,
        }  # fmt: skip
        growth: list[Json] = []
        if kind == "say" and self.server.pace:
            growth.append({"type": "response.output_item.added", "item": item | {"content": []}})
            growth += [{"type": "response.output_text.delta", "delta": piece} for piece in pieces(given[0])]
        self.send_events([
            {"type": "response.created", "response": {"id": f"resp_{name}"}},
            *growth,
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"resp_{name}", "usage": usage}},
        ])  # fmt: skip

    def gemini(self, _request: Json, step: Step, _name: str) -> None:
        fresh, cached, output = self.server.usage
        kind, *given = step
        streamed = "stream" in self.path
        if kind == "say":
            parts = [{"text": piece} for piece in (pieces(given[0]) if streamed else given[:1])]
        elif kind == "tool":
            parts = [{"functionCall": {"name": given[0], "args": given[1]}}]
        else:
            tool, *keys = {
                "bash": ("run_shell_command", "command"), "read": ("read_file", "file_path"),
                "edit": ("replace", "file_path", "old_string", "new_string", "instruction"),
                "write": ("write_file", "file_path", "content"),
            }[kind]  # fmt: skip
            parts = [
                {"functionCall": {"name": tool, "args": dict(zip(keys, [*given, "Fix it"], strict=False))}}
            ]
        chunks: list[Json] = [
            {"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts
        ]
        chunks[-1]["candidates"][0]["finishReason"] = "STOP"
        chunks[-1]["usageMetadata"] = {
            "promptTokenCount": fresh + cached, "cachedContentTokenCount": cached, "candidatesTokenCount": output,
            "totalTokenCount": fresh + cached + output,
        }  # fmt: skip
        self.send("".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) if streamed else chunks[0])
