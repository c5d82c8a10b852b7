"""Sources and their coverage."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
