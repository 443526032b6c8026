"""Asks the binary to describe itself. It gets an empty environment and a store of its own."""

import json
import subprocess
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

from . import GeneratorError

TIMEOUT_SECONDS = 60

Json = dict[str, Any]


def fetch_help(binary: Path, words: list[str]) -> str:
    """Neither the binary's file name nor the width of a terminal may show in the text."""
    command = ["tailspool", *words, "--help"]
    result = subprocess.run(
        command, executable=binary, env={}, input="", capture_output=True, encoding="utf-8", check=False
    )
    if result.returncode != 0:
        raise GeneratorError(f"`{' '.join(command)}` failed: {result.stderr}")
    return result.stdout


def fetch_openapi(binary: Path) -> Json:
    command = [str(binary), "serve", "--listen", "127.0.0.1:0"]
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(
            command, env={"HOME": home}, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8"
        ) as server,
    ):
        try:
            assert server.stdout and server.stderr
            url = server.stdout.readline().removeprefix("listening on ").strip()
            if not url:
                raise GeneratorError(f"the server did not start: {server.stderr.read()}")
            with without_proxy.open(f"{url}/openapi.json", timeout=TIMEOUT_SECONDS) as response:
                document: Json = json.load(response)
                return document
        finally:
            server.terminate()
