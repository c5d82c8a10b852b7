import pytest
from django.urls import reverse
from django.utils import timezone

from dashboard.models import Channel, Incident, Silence
from dashboard.services import alerts
from dashboard.views.alerts import urlpatterns
from tests.support.store import store_case

pytestmark = [pytest.mark.django_db, pytest.mark.usefixtures("no_waiting")]

HOOK = "https://hooks.slack.com/services/T0/B0/s3cr3t"


@pytest.fixture
def operator(client, django_user_model):
    client.force_login(django_user_model.objects.create(username="ana", is_staff=True))
    return client


@pytest.fixture
def incident():
    store_case("placement-group-11-of-16")
    return Incident.objects.get()


def post(client, route, *args, **data):
    return client.post(reverse(route, args=args), data, follow=True).text


def get(client, route, *args):
    response = client.get(reverse(route, args=args))
    assert response.status_code == 200
    return response.text


def test_a_secret_is_kept_and_never_shown_again(operator):
    page = post(operator, "channel-add", kind="slack-webhook", name="<b>ops</b>", secret=HOOK)
    pk = Channel.objects.get().pk
    page += get(operator, "channel-edit", pk)
    page += post(operator, "channel-edit", pk, name="", secret=HOOK)
    page += post(operator, "channel-edit", pk, name="ops", pools="gpu-*")
    assert "&lt;b&gt;ops" in page
    assert "<b>ops" not in page
    assert "s3cr3t" not in page
    assert [(row.secret, row.pools) for row in Channel.objects.all()] == [(HOOK, "gpu-*")]
    post(operator, "channel-remove", pk)
    assert not Channel.objects.exists()


@pytest.mark.parametrize(
    "fields",
    [
        {"secret": "http://hooks.slack.com/s3cr3t"},
        {"secret": "https://hooks.slack.com.example.com/s3cr3t"},
        {"secret": "https://hooks.slack.com@example.com/s3cr3t"},
        {"secret": "https://example.com\\@hooks.slack.com/s3cr3t"},
        {"secret": "https://hooks.slack.com:8443/s3cr3t"},
        {"secret": "http://127.0.0.1/s3cr3t"},
        {"secret": "https://[s3cr3t"},
        {"secret": HOOK, "sources": "misspelt"},
        {"kind": "slack-bot", "secret": "xoxb-s3cr3t\nX: y", "address": "#ops"},
        {"kind": "email", "address": "a@example.com\nBcc: b@example.com"},
    ],
)
def test_a_bad_channel_is_refused(operator, settings, fields):
    settings.EMAIL_HOST = "127.0.0.1"
    page = post(operator, "channel-add", **{"kind": "slack-webhook", "name": "ops"} | fields)
    assert "errorlist" in page
    assert "s3cr3t" not in page
    assert not Channel.objects.exists()


def test_each_kind_of_channel_is_added_and_tested(operator, slack, mailbox, settings):
    settings.WEBHOOK_HOSTS = ["127.0.0.1"]
    post(operator, "channel-add", kind="slack-webhook", name="hook", secret=slack.hook("ops"))
    post(operator, "channel-add", kind="slack-bot", name="bot", secret="xoxb-1", address="#ops")
    post(operator, "channel-add", kind="email", name="mail", address="ml@example.com")
    slack.script["ops"] = [(500, "rollup_error")]
    hook = Channel.objects.get(name="hook")
    assert "did not reach hook. Slack answered rollup_error" in post(
        operator, "channel-test", hook.pk
    )
    for channel in Channel.objects.filter(from_settings=False):
        assert "The test was delivered" in post(operator, "channel-test", channel.pk)
    assert alerts.deliver_due() == 0
    assert slack.titles("ops") == ["Test of the channel hook"]
    assert slack.titles("api") == ["Test of the channel bot"]
    assert mailbox.recipients == [["ml@example.com"]]


def test_a_permanent_failure_shows_on_every_page_until_it_is_dealt_with(operator, slack, incident):
    slack.script["default"] = [(410, "channel_is_archived")] * 2
    alerts.deliver_due()
    assert "channel_is_archived" in get(operator, "incident", incident.pk)
    pk = Channel.objects.get().pk
    assert "Alerts did not reach Default Slack" in get(operator, "overview")
    assert "The channel is archived" in get(operator, "channel-deliveries")
    assert "Queued 1 message again" in post(operator, "channel-retry", pk)
    alerts.deliver_due()
    assert "1 message not delivered" in get(operator, "channels")
    post(operator, "channel-dismiss", pk)
    assert "Alerts did not reach" not in get(operator, "overview")


def test_acknowledge_note_and_silence_an_incident(operator, incident):
    post(operator, "incident-acknowledge", incident.pk)
    post(operator, "incident-acknowledge", incident.pk)
    post(operator, "incident-note", incident.pk, text="<i>looking</i>")
    assert "Reason: This field" in post(operator, "incident-silence", incident.pk, length=4)
    page = post(operator, "incident-silence", incident.pk, length=4, reason="ticket filed")
    assert "End silence" in page
    assert "<i>looking" not in page
    by_ana = incident.events.filter(author="ana").values_list("kind", flat=True)
    assert list(by_ana) == ["acknowledged", "note", "silenced"]
    assert Incident.objects.get().is_open
    post(operator, "channel-silence-end", Silence.objects.get().pk)
    assert Silence.objects.get().expires_at <= timezone.now()


def test_a_redacted_report_names_no_owner(operator, incident):
    for owner in ("Zofia Quill", "zq@example.com", ""):
        post(operator, "incident-assign", incident.pk, owner=owner)
    report = f"/incidents/{incident.pk}/report/markdown/"
    assert "Zofia Quill owns" in operator.get(report).text
    redacted = operator.get(report, {"redact": 1}).text
    assert "Nobody owns" in redacted
    assert not any(word in redacted for word in ("Zofia", "Quill", "zq@"))


def test_a_silence_by_pattern_is_noted_on_what_it_covers(operator, incident):
    post(operator, "channel-silence-add", reason="other", length=1, pools="web/*")
    page = post(operator, "channel-silence-add", reason="upgrade", length=1, pools="study/*")
    assert "Pools study/*" in page
    assert incident.events.get(kind="silenced").text.endswith(": upgrade")


def test_a_viewer_reads_and_changes_nothing(client, django_user_model):
    client.force_login(django_user_model.objects.create(username="vic"))
    pages = {"channels", "channel-deliveries", "channel-silences", "channel-matches"}
    for route in urlpatterns:
        if route.name in pages:
            assert "/alerts/channels/" not in get(client, route.name)
        else:
            url = reverse(route.name, args=[1] * len(route.pattern.converters))
            assert client.post(url).status_code == 403
