"""A client for each role, and the text of what it gets."""

import html

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils.html import strip_tags


def signed_in(name, *, operator):
    client = Client()
    client.force_login(User.objects.get_or_create(username=name, is_staff=operator)[0])
    return client


@pytest.fixture
def viewer(db):
    return signed_in("viewer", operator=False)


@pytest.fixture
def operator(db):
    return signed_in("operator", operator=True)


def words(response):
    return " ".join(html.unescape(strip_tags(response.text)).split())
