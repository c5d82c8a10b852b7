"""Acknowledging, silencing and alert channels."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
