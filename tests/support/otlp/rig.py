"""The real binary, and its server."""

import json
import os
import subprocess

import requests

ADDRESS, TOKEN = os.environ["ADDRESS"], os.environ["TOKEN"]
URL, PROTOBUF, JSON = f"http://{ADDRESS}/v1/logs", "application/x-protobuf", "application/json"
TIMEOUT_S = 90


def tailspool(*args, stdin=b"", exits=0, **env):
    ran = subprocess.run(
        ["tailspool", *args], input=stdin, capture_output=True, check=False, env=os.environ | env
    )
    assert ran.returncode == exits, ran
    return (ran.stdout + ran.stderr).decode(errors="replace")


def stored(name):
    return [json.loads(line) for line in tailspool("logs", name, "--json").splitlines()]


def post(body, media_type=PROTOBUF, token=TOKEN, url=URL, **headers):
    headers |= {"authorization": f"Bearer {token}", "content-type": media_type}
    return requests.post(url, body, headers=headers, timeout=TIMEOUT_S)
