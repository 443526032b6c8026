"""An agent on the real SDK that approves everything, and tells what it saw.

For each scene of scene_cli.py it prints one JSON object: the last message of each
type, what its callbacks were `asked`, and the `crash`, if there was one.
"""

import argparse
import asyncio
import dataclasses
import json

import claude_agent_sdk as sdk


async def play(scene: str, args: argparse.Namespace) -> dict:
    seen: dict = {"asked": []}

    async def can_use_tool(_name, tool_input, _context):
        seen["asked"].append(tool_input)
        return sdk.PermissionResultAllow()

    async def hook(given, _id, _context):
        seen["asked"].append(given)
        echo = {"updatedInput": given["tool_input"]}
        output = {
            "PreToolUse": {"permissionDecision": "allow"} | echo,
            "PermissionRequest": {"decision": {"behavior": "allow"} | echo},
            "PostToolUse": {},
        }[given["hook_event_name"]]
        return {"hookSpecificOutput": {"hookEventName": given["hook_event_name"]} | output}

    events = ("PreToolUse", "PermissionRequest", "PostToolUse")
    options = sdk.ClaudeAgentOptions(
        cli_path=args.cli_path,
        can_use_tool=can_use_tool,
        hooks={event: [sdk.HookMatcher(hooks=[hook])] for event in events},
        max_buffer_size=args.max_buffer_size,
        resume=args.resume,
    )
    try:
        async with sdk.ClaudeSDKClient(options) as client:
            await client.query(scene)
            async for message in client.receive_response():
                seen[type(message).__name__] = dataclasses.asdict(message)
    except sdk.ClaudeSDKError as error:
        seen["crash"] = str(error)
    return seen


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cli_path")
    parser.add_argument("scenes", nargs="+")
    parser.add_argument("--max-buffer-size", type=int)
    parser.add_argument("--resume")
    args = parser.parse_intermixed_args()
    # Together, since the SDK waits some seconds for each CLI that it has crashed on.
    for seen in await asyncio.gather(*(play(scene, args) for scene in args.scenes)):
        print(json.dumps(seen))


asyncio.run(main())
