"""A stdio server with the tools, resources and prompts that the conformance suite asks for by name."""

import json
import sys


def text(words):
    return {"type": "text", "text": words}


def embedded(uri):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "embedded"}}


def choices(*values):
    return [{"const": value, "title": value.title()} for value in values]


IMAGE = {"type": "image", "data": "aW1hZ2U=", "mimeType": "image/png"}
AUDIO = {"type": "audio", "data": "YXVkaW8=", "mimeType": "audio/wav"}
CONTENT = {
    "test_simple_text": [text("simple")],
    "test_image_content": [IMAGE],
    "test_audio_content": [AUDIO],
    "test_embedded_resource": [embedded("test://embedded-resource")],
    "test_multiple_content_types": [text("mixed"), IMAGE, embedded("test://mixed-content-resource")],
}
FORMS = {
    "test_elicitation": {"username": {"type": "string"}, "email": {"type": "string"}},
    "test_elicitation_sep1034_defaults": {
        "name": {"type": "string", "default": "John Doe"},
        "age": {"type": "integer", "default": 30},
        "score": {"type": "number", "default": 95.5},
        "status": {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        "verified": {"type": "boolean", "default": True},
    },
    "test_elicitation_sep1330_enums": {
        "untitledSingle": {"type": "string", "enum": ["a", "b"]},
        "titledSingle": {"type": "string", "oneOf": choices("a", "b")},
        "legacyEnum": {"type": "string", "enum": ["a", "b"], "enumNames": ["A", "B"]},
        "untitledMulti": {"type": "array", "items": {"type": "string", "enum": ["a", "b"]}},
        "titledMulti": {"type": "array", "items": {"anyOf": choices("a", "b")}},
    },
}
OTHER_TOOLS = ["test_tool_with_logging", "test_tool_with_progress", "test_error_handling", "test_sampling"]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def ask(method, params):
    send(id="question", method=method, params=params)
    return next(answer for answer in map(json.loads, sys.stdin) if answer.get("id") == "question")


def call_tool(params):
    name, answer = params["name"], None
    if name in FORMS:
        schema = {"type": "object", "properties": FORMS[name]}
        answer = ask("elicitation/create", {"message": "Fill this in", "requestedSchema": schema})
    elif name == "test_sampling":
        messages = [{"role": "user", "content": text(params["arguments"]["prompt"])}]
        answer = ask("sampling/createMessage", {"messages": messages, "maxTokens": 100})
    for step in (0, 50, 100):
        if name == "test_tool_with_logging":
            send(method="notifications/message", params={"level": "info", "data": f"at {step}"})
        elif name == "test_tool_with_progress":
            progress = {"progressToken": params["_meta"]["progressToken"], "progress": step, "total": 100}
            send(method="notifications/progress", params=progress)
    content = CONTENT.get(name, [text(json.dumps(answer))])
    return {"content": content, "isError": name == "test_error_handling"}


def read_resource(params):
    uri = params["uri"]
    body = {"mimeType": "image/png", "blob": IMAGE["data"]} if "binary" in uri else {"text": f"at {uri}"}
    return {"contents": [{"uri": uri, "mimeType": "text/plain", **body}]}


def get_prompt(params):
    blocks = [text(json.dumps(params.get("arguments"))), IMAGE, embedded("test://example-resource")]
    return {"messages": [{"role": "user", "content": block} for block in blocks]}


def described(names, **more):
    return [{"name": name, "description": name, **more} for name in names]


HANDLERS = {
    "initialize": lambda params: {
        "protocolVersion": params["protocolVersion"],
        "capabilities": {key: {} for key in ("tools", "resources", "prompts", "logging", "completions")},
        "serverInfo": {"name": "fixtures", "version": "1"},
    },
    "tools/list": lambda _: {
        "tools": described([*CONTENT, *FORMS, *OTHER_TOOLS], inputSchema={"type": "object"})
    },
    "tools/call": call_tool,
    "resources/list": lambda _: {"resources": described(["text"], uri="test://static-text")},
    "resources/read": read_resource,
    "prompts/list": lambda _: {"prompts": described(["test_simple_prompt"])},
    "prompts/get": get_prompt,
    "completion/complete": lambda _: {"completion": {"values": ["one"]}},
}

for request in map(json.loads, sys.stdin):
    if "id" in request:
        send(id=request["id"], result=HANDLERS.get(request["method"], lambda _: {})(request.get("params")))
