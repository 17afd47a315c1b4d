"""The table of routes as an OpenAPI document."""

from functools import cache
from http import HTTPStatus
from typing import Any

import msgspec

from qoqivm.daemon import answers
from qoqivm.daemon.daemon import RELEASE
from qoqivm.daemon.route import PARAMETERS, Route
from qoqivm.daemon.routes import ROUTES


@cache
def describe() -> dict[str, Any]:
    given = (kind for route in ROUTES for kind in (route.body, *route.answers.values()))
    types = [kind for kind in dict.fromkeys(given) if kind and not isinstance(kind, str)]
    schemas, components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    schema_of = dict(zip(types, schemas, strict=True))
    paths: dict[str, dict[str, Any]] = {}
    for route in ROUTES:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schema_of)
    return {
        "openapi": "3.1.0",
        "info": {"title": "qoqivm", "version": RELEASE},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route, schema_of: dict[Any, Any]) -> dict[str, Any]:
    def content(kind: object) -> dict[str, Any]:
        if isinstance(kind, str):
            return {kind: {}}
        return {"application/json": {"schema": schema_of[kind]}}

    applying = {401: route.role, 404: route.in_path, 408: route.body, 413: route.body}
    refusals = [400, 403, 503, *route.refusals, *(status for status, on in applying.items() if on)]
    responses = {**dict.fromkeys(refusals, answers.Error), **route.answers}
    operation = {
        "operationId": route.handler.__name__,
        "summary": route.handler.__doc__ or "",
        "x-role": route.role.name,
        "security": [{"token": []}] if route.role else [],
        "parameters": [_parameter(name, name in route.in_path) for name in route.parameters],
        "responses": {
            str(status): {"description": HTTPStatus(status).phrase, "content": content(kind)}
            for status, kind in sorted(responses.items())
        },
    }
    if route.body:
        required = any(field.required for field in msgspec.structs.fields(route.body))
        operation["requestBody"] = {"required": required, "content": content(route.body)}
    return operation


def _parameter(name: str, in_path: bool) -> dict[str, Any]:
    _, schema, meaning = PARAMETERS[name]
    place = {"in": "path" if in_path else "query", "required": in_path}
    return {"name": name, **place, "description": meaning, "schema": schema}
