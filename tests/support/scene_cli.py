#!/usr/bin/env python3
"""Stands in for an agent CLI whose tools produce oversized messages.

The prompt names the scene to play. Each follows the shape and size that the real CLI gives
for that tool. The oversized line is also saved as SCENE.sent.
"""

import base64
import json
import random
import sys
from pathlib import Path

BIG_FILE = "".join(f"old line {n}\n" for n in range(100_000))


class Scene:
    def __init__(self, name: str, hooks: dict) -> None:
        self.name = name
        self.hooks = hooks
        self.result: dict = {"result": "Done."}

    def send(self, message: dict) -> None:
        line = json.dumps(message) + "\n"
        if len(line) > 1 << 20:
            Path(f"{self.name}.sent").write_text(line)
        print(line, end="", flush=True)

    def ask(self, request: dict) -> dict:
        self.send({"type": "control_request", "request_id": "r-1", "request": request})
        response = json.loads(sys.stdin.readline())["response"]
        assert (response["subtype"], response["request_id"]) == ("success", "r-1")
        return response["response"]

    def call_hook(self, event: str, **fields: object) -> dict:
        answer = self.ask(
            {
                "subtype": "hook_callback",
                "callback_id": self.hooks[event][0]["hookCallbackIds"][0],
                "tool_use_id": "call-1",
                "input": {"hook_event_name": event, "tool_name": "Write", **fields},
            }
        )
        return answer.get("hookSpecificOutput", {})

    def use_tool(self, name: str, tool_input: dict) -> None:
        block = {"type": "tool_use", "id": "call-1", "name": name, "input": tool_input}
        self.send({"type": "assistant", "message": {"model": "m", "content": [block]}})

    def tool(self, name: str, for_model: object, details: object) -> None:
        self.use_tool(name, {"file_path": "big.txt"})
        block = {"type": "tool_result", "tool_use_id": "call-1", "content": for_model}
        self.send(
            {
                "type": "user",
                "message": {"role": "user", "content": [block]},
                "tool_use_result": details,
                "uuid": "message-1",
            }
        )

    def read_binary(self, kind: str, media_type: str, size: int) -> None:
        data = base64.b64encode(random.Random(1).randbytes(size)).decode()
        source = {"type": "base64", "media_type": media_type, "data": data}
        details = {"type": kind, "file": {"base64": data, "originalSize": size}}
        self.tool("Read", [{"type": kind, "source": source}], details)

    def write_if_approved(self, decide) -> None:
        """As the real CLI does, writes whatever input the approval hands back."""
        for size, content in (("large", "x" * 1_200_000), ("small", "x" * 800_000)):
            decision = decide({"file_path": f"{self.name}.{size}", "content": content})
            if decision["behavior"] == "allow":
                approved = decision["updatedInput"]
                Path(approved["file_path"]).write_text(approved["content"])
            else:
                assert decision["behavior"] == "deny"
                self.result = {"result": decision["message"]}

    def ask_permission(self, tool_input: dict) -> dict:
        return self.ask(
            {
                "subtype": "can_use_tool",
                "tool_name": "Write",
                "tool_use_id": "call-1",
                "input": tool_input,
            }
        )

    def ask_pre_hook(self, tool_input: dict) -> dict:
        output = self.call_hook("PreToolUse", tool_input=tool_input)
        return {
            "behavior": output["permissionDecision"],
            "message": output.get("permissionDecisionReason"),
            "updatedInput": output.get("updatedInput"),
        }

    def ask_permission_hook(self, tool_input: dict) -> dict:
        return self.call_hook("PermissionRequest", tool_input=tool_input)["decision"]

    def play(self) -> None:
        edited = {"filePath": "big.txt", "originalFile": BIG_FILE}
        match self.name:
            case "edit":
                self.tool("Edit", "The file was updated.", edited)
            case "write":
                lines = [f"-{line}" for line in BIG_FILE.splitlines()]
                patch = {"structuredPatch": [{"oldStart": 1, "lines": lines}]}
                self.tool("Write", "The file was updated.", edited | patch)
            case "png":
                self.read_binary("image", "image/png", 434_001)
            case "pdf":
                self.read_binary("document", "application/pdf", 900_000)
            case "grep":
                found = {"mode": "content", "content": BIG_FILE, "numLines": 100_000}
                self.tool("Grep", BIG_FILE[:2000], found)
            case "giant":
                self.tool("Bash", BIG_FILE * 17, {"stdout": BIG_FILE * 17})
            case "input":
                self.use_tool("Write", {"file_path": "big.txt", "content": BIG_FILE})
            case "denials":
                denial = {"tool_name": "Write", "tool_input": {"content": BIG_FILE}}
                self.result = {"permission_denials": [denial]}
            case "permission":
                self.write_if_approved(self.ask_permission)
            case "pre_hook":
                self.write_if_approved(self.ask_pre_hook)
            case "permission_hook":
                self.write_if_approved(self.ask_permission_hook)
            case "post_hook":
                given = {"new_string": "x" * 100_000}
                self.call_hook("PostToolUse", tool_input=given, tool_response=edited)
            case "mirror":
                self.send({"type": "transcript_mirror", "filePath": "t", "entries": [edited]})
            case "arguments":
                self.result = {"result": " ".join(sys.argv[1:])}
            case unknown:
                raise SystemExit(f"there is no scene named {unknown}")
        totals = dict.fromkeys(["duration_ms", "duration_api_ms", "num_turns"], 1)
        outcome = {"subtype": "success", "is_error": False, "session_id": "session-1"}
        self.send({"type": "result"} | outcome | totals | self.result)


def main() -> None:
    initialize = json.loads(sys.stdin.readline())
    ready = {"subtype": "success", "request_id": initialize["request_id"], "response": {}}
    print(json.dumps({"type": "control_response", "response": ready}), flush=True)
    prompt = json.loads(sys.stdin.readline())["message"]["content"]
    try:
        Scene(prompt, initialize["request"]["hooks"]).play()
    except (BrokenPipeError, json.JSONDecodeError):
        raise SystemExit("the SDK has gone") from None


main()
