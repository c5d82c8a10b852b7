"""Signing in, tokens and the change log."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
