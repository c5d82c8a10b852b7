"""Channels, deliveries and silences, and what an operator does about an incident."""

from django.urls import URLPattern, path

from dashboard.views.alerts import channels, responses, silences

urlpatterns: list[URLPattern] = [
    path("alerts/", channels.channels, name="channels"),
    path("alerts/channels/new/", channels.add_channel, name="channel-add"),
    path("alerts/channels/<int:pk>/", channels.edit_channel, name="channel-edit"),
    path("alerts/channels/<int:pk>/remove/", channels.remove_channel, name="channel-remove"),
    path("alerts/channels/<int:pk>/test/", channels.send_test, name="channel-test"),
    path("alerts/channels/<int:pk>/retry/", channels.retry_failed, name="channel-retry"),
    path("alerts/channels/<int:pk>/dismiss/", channels.dismiss_failed, name="channel-dismiss"),
    path("alerts/deliveries/", channels.deliveries, name="channel-deliveries"),
    path("alerts/matches/", channels.matches, name="channel-matches"),
    path("alerts/silences/", silences.silences, name="channel-silences"),
    path("alerts/silences/new/", silences.add_silence, name="channel-silence-add"),
    path("alerts/silences/<int:pk>/end/", silences.end_silence, name="channel-silence-end"),
    path("incidents/<int:pk>/acknowledge/", responses.acknowledge, name="incident-acknowledge"),
    path("incidents/<int:pk>/owner/", responses.assign, name="incident-assign"),
    path("incidents/<int:pk>/notes/", responses.add_note, name="incident-note"),
    path("incidents/<int:pk>/silence/", responses.silence_incident, name="incident-silence"),
]
