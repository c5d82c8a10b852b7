"""What holds for every form: it acts once however often it is sent, and leads to a real page."""

from __future__ import annotations

import json
from pathlib import PurePosixPath

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.urls import is_valid_path
from django.utils.deprecation import MiddlewareMixin

from dashboard.middleware.sign_in import is_for_programs, only_reads, page_of_form
from dashboard.services.access.submissions import Sent

_CLAIM = "nodegap.submission"


class ActOnce(MiddlewareMixin):
    """A repeat gets the first answer, since a browser shows only the answer to its last click.

    Django masks the CSRF token anew for each page, so equal fields mean the same page's form.
    """

    def process_view(self, request: HttpRequest, *view: object) -> HttpResponse | None:
        if only_reads(request) or "csrfmiddlewaretoken" not in request.POST:
            return None
        fields = sorted(request.POST.lists())
        sent = Sent(json.dumps([request.session.session_key, request.get_full_path(), fields]))
        if sent.claim():
            request.META[_CLAIM] = sent
            return None
        if answer := sent.first_answer():
            return _unpacked(answer)
        messages.warning(request, "The form was sent twice. Check that it took effect.")
        return HttpResponseRedirect(page_of_form(request))

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        if sent := request.META.get(_CLAIM):
            if isinstance(response, HttpResponse) and response.status_code < 500:
                sent.keep(_packed(response))
            else:
                sent.release()
        return response


def _packed(response: HttpResponse) -> bytes:
    cookies = [cookie.OutputString() for cookie in response.cookies.values()]  # hold the messages
    head = json.dumps([response.status_code, dict(response.headers), cookies])
    return b"\n".join([head.encode(), response.content])


def _unpacked(answer: bytes) -> HttpResponse:
    head, _, content = answer.partition(b"\n")
    status, headers, cookies = json.loads(head)
    response = HttpResponse(content, status=status, headers=headers)
    for cookie in cookies:
        response.cookies.load(cookie)
    return response


class NoDeadEnds(MiddlewareMixin):
    """Opening a button's address, as a browser does after signing in, shows the page above it."""

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        if response.status_code != 405 or request.method != "GET" or is_for_programs(request):
            return response
        above = (f"{path}/" for path in PurePosixPath(request.path_info).parents)
        return HttpResponseRedirect(next(filter(is_valid_path, above), "/"))
