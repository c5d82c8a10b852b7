"""The JSON API, metrics and health checks."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
