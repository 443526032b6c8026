"""An agent built on the real SDK. Its one argument is the CLI for the SDK to drive."""

import asyncio
import sys

from claude_agent_sdk import ClaudeAgentOptions, query


async def main(cli_path: str) -> None:
    options = ClaudeAgentOptions(cli_path=cli_path)
    async for message in query(prompt="Read the file.", options=options):
        print(type(message).__name__)


asyncio.run(main(sys.argv[1]))
