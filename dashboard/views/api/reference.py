"""The OpenAPI document as a page of our own. Swagger UI needs a looser content security policy."""

from __future__ import annotations

from shlex import quote
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from dashboard.views.api.routes import api

Json = dict[str, Any]


def index(request: HttpRequest) -> JsonResponse:
    routes = list(api.get_openapi_schema()["paths"])
    return JsonResponse({"openapi": reverse("api:openapi-json"), "routes": routes})


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    schema = api.get_openapi_schema()
    parts = schema["components"]["schemas"]
    url = request.build_absolute_uri(reverse("api:list_incidents") + "?state=open")
    context = {
        "schema": schema,
        "example": f'curl -H "Authorization: Bearer $TOKEN" {quote(url)}',
        "routes": [
            _route(method, path, operation, parts)
            for path, methods in schema["paths"].items()
            for method, operation in methods.items()
        ],
        "objects": {
            name: [_field(key, value) for key, value in part["properties"].items()]
            for name, part in sorted(parts.items())
            if part["properties"].keys().isdisjoint({"items", "limit"})
        },
    }
    return render(request, "access/api.html", context)


def _route(method: str, path: str, operation: Json, parts: Json) -> Json:
    (response,) = operation["responses"].values()
    answer = _json_type(response)
    items = parts[answer]["properties"].get("items")
    return {
        "method": method.upper(),
        "takes": "requestBody" in operation and _json_type(operation["requestBody"]),
        "path": path,
        "description": operation["description"],
        "parameters": [_field(item["name"], item["schema"]) for item in operation["parameters"]],
        "paged": bool(items),
        "gives": _type(items["items"]) if items else answer,
    }


def _json_type(body: Json) -> str:
    return _type(body["content"]["application/json"]["schema"])


def _field(name: str, schema: Json) -> Json:
    return {"name": name, "type": _type(schema), "description": schema.get("description")}


def _type(schema: Json) -> str:
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if "enum" in schema:
        return ", ".join(schema["enum"])
    if "items" in schema:
        return f"list of {_type(schema['items'])}"
    return str(schema.get("format") or schema.get("type") or schema["$ref"].rpartition("/")[2])
