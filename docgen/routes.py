"""The HTTP routes and their schemas, read from the OpenAPI document."""

import re
from collections.abc import Iterator

from . import GeneratorError
from .markdown import escape, link, paragraphs, sentence, table, wrap
from .product import Json

SCOPE = re.compile(r"`(read|write|admin)`")
# Routes are listed in this order, and any others after them.
PREFIXES = ["/v1/streams", "/v1/runs", "/v1/search", "/v1/usage", "/v1/failures", "/v1/tokens", "/v1/"]
# A route that has this many parameters in common with an earlier one refers to it for them.
MIN_SHARED_PARAMETERS = 5


def operations(openapi: Json) -> Iterator[tuple[str, Json]]:
    def rank(path: str) -> tuple[int, bool, str]:
        group = next(index for index, prefix in enumerate([*PREFIXES, ""]) if path.startswith(prefix))
        return group, path.count("/") > 3 and not path.endswith("/records"), path

    for path in sorted(openapi["paths"], key=rank):
        for method, operation in openapi["paths"][path].items():
            yield f"{method.upper()} {path}", operation


def scope_of(route: str, operation: Json) -> str:
    """OpenAPI has no field for the scope of a bearer token, so each description names it first."""
    if not route.split()[1].startswith("/v1/"):
        return "none"
    found = SCOPE.search(operation.get("description", ""))
    if not found:
        raise GeneratorError(f"the description of {route} must name the scope that it needs")
    return found[0]


def alternatives(schema: Json) -> list[Json]:
    listed: list[Json] = schema.get("oneOf") or schema.get("allOf") or []
    return [it for it in listed if it.get("type") != "null"]


def plural(type_name: str) -> str:
    return {"string": "strings", "integer": "integers", "any": "values"}.get(type_name, type_name)


def type_of(schema: Json) -> str:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return link(name, name)
    if alternatives(schema):
        return " or ".join(map(type_of, alternatives(schema)))
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if "items" in schema:
        return f"list of {plural(type_of(schema['items']))}"
    if schema.get("additionalProperties"):
        return f"map of {plural(type_of(schema['additionalProperties']))}"
    types = schema.get("type", "any")
    name = types if isinstance(types, str) else " or ".join(it for it in types if it != "null")
    return "time" if schema.get("format") == "date-time" else name


def describe(item: Json, schema: Json) -> str:
    """`item` is a parameter or a key."""
    descriptions = (it["description"] for it in [item, *alternatives(schema)] if "description" in it)
    parts = [escape(sentence(next(descriptions, "")))]
    if "minimum" in schema and "maximum" in schema:
        parts.append(f"From {schema['minimum']:,} to {schema['maximum']:,}.")
    if "default" in schema:
        parts.append(f"The default is `{schema['default']}`.")
    return " ".join(parts)


def parameter_row(parameter: Json) -> list[str]:
    notes = ["header"] * (parameter["in"] == "header") + ["required"] * parameter.get("required", False)
    name = f"`{parameter['name']}`" + (f" ({', '.join(notes)})" if notes else "")
    schema = parameter["schema"]
    type_name = f"{type_of(schema['items'])}, may repeat" if "items" in schema else type_of(schema)
    return [name, type_name, describe(parameter, schema)]


def render_parameters(route: str, parameters: list[Json], listed: dict[str, list[Json]]) -> list[str]:
    """`listed` has the parameters that each earlier route describes, and gains this route's."""
    references = []
    for other, theirs in listed.items():
        shared = [it for it in parameters if it in theirs]
        if len(shared) >= MIN_SHARED_PARAMETERS:
            names = ", ".join(f"`{it['name']}`" for it in shared)
            references.append(wrap(f"It takes these parameters of {link(f'`{other}`', other)}: {names}."))
            parameters = [it for it in parameters if it not in shared]
    listed[route] = parameters
    if not parameters:
        return references
    return [*references, table(["parameter", "type", "meaning"], map(parameter_row, parameters))]


def content_of(body: Json) -> str:
    def form(media_type: str, schema: Json) -> str:
        return f"{type_of(schema)} as `{media_type}`" if "$ref" in schema else f"`{media_type}`"

    return " or ".join(form(name, it.get("schema", {})) for name, it in body.get("content", {}).items())


def common_errors(openapi: Json) -> dict[str, str]:
    """The statuses that every route under /v1/ has."""
    guarded = [it["responses"] for route, it in operations(openapi) if " /v1/" in route]
    common = (status for status in guarded[0] if all(status in responses for responses in guarded))
    return {status: guarded[0][status]["description"] for status in common}


def render_route(
    route: str, operation: Json, errors: dict[str, str], listed: dict[str, list[Json]]
) -> list[str]:
    blocks = [
        f"## {route}",
        paragraphs(f"{sentence(operation['summary'])} {operation.get('description', '')}"),
    ]
    parameters = [it for it in operation.get("parameters", []) if it["in"] != "path"]
    blocks += render_parameters(route, parameters, listed)
    items = []
    if "requestBody" in operation:
        items.append(f"- Request body: {content_of(operation['requestBody'])}.")
    for status, response in operation["responses"].items():
        if errors.get(status) != response["description"]:
            body = content_of(response) and f" Body: {content_of(response)}."
            items.append(f"- Status {status}: {escape(sentence(response['description']))}{body}")
    return [*blocks, "\n".join(items)]


def render_routes(openapi: Json) -> str:
    errors = common_errors(openapi)
    index = (
        [link(f"`{route}`", route), scope_of(route, it), it["summary"]] for route, it in operations(openapi)
    )
    blocks = [
        table(["route", "scope", "purpose"], index),
        "Any route under `/v1/` can also return these [errors](api.md#errors):",
        table(["status", "meaning"], errors.items()),
    ]
    listed: dict[str, list[Json]] = {}
    for route, operation in operations(openapi):
        blocks += render_route(route, operation, errors, listed)
    return "\n\n".join(blocks)


def render_schema(name: str, schema: Json) -> list[str]:
    blocks = [f"### {name}", paragraphs(schema.get("description", ""))]
    for part in schema.get("allOf", [schema]):
        if "$ref" in part:
            blocks.append(f"It has the keys of {type_of(part)}.")
        elif "properties" in part:
            rows = (
                [
                    f"`{key}`" if key in part.get("required", []) else f"`{key}`?",
                    type_of(it),
                    describe(it, it),
                ]
                for key, it in part["properties"].items()
            )
            blocks.append(table(["key", "type", "meaning"], rows))
        else:
            blocks.append(wrap(f"{'One of' if 'enum' in part else 'Type:'} {type_of(part)}."))
    return [block for block in blocks if block]


def render_schemas(openapi: Json) -> str:
    schemas = openapi["components"]["schemas"].items()
    return "\n\n".join(block for name, schema in schemas for block in render_schema(name, schema))
