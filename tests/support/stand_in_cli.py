#!/usr/bin/env python3
"""Stands in for an agent CLI: answers the SDK's handshake, then plays one turn.

The turn holds a tool result of STAND_IN_RESULT_BYTES bytes.
"""

import json
import os
import sys


def send(message: dict) -> None:
    print(json.dumps(message), flush=True)


def play_turn() -> None:
    text = "x" * int(os.environ["STAND_IN_RESULT_BYTES"])
    block = {"type": "tool_result", "tool_use_id": "call-1", "content": text}
    send({"type": "user", "message": {"role": "user", "content": [block]}})
    send(
        {
            "type": "result",
            "subtype": "success",
            "is_error": False,
            "duration_ms": 1,
            "duration_api_ms": 1,
            "num_turns": 1,
            "session_id": "stand-in",
            "result": "Done.",
        }
    )


def main() -> None:
    if sys.argv[1:] in (["-v"], ["--version"]):
        print("2.1.358 (stand-in)")
        return
    for line in sys.stdin:
        message = json.loads(line)
        if message["type"] == "control_request":
            answer = {"subtype": "success", "request_id": message["request_id"]}
            send({"type": "control_response", "response": answer | {"response": {}}})
        elif message["type"] == "user":
            play_turn()
            return


main()
