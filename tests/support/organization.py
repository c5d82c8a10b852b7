"""Several accounts and regions on the replay server, each with the same short pool."""

import shutil

from django.utils import timezone

from dashboard.models import Incident, Scope
from dashboard.services import alerts
from dashboard.services.polling import claims, poller
from tests.support.cases import case_input
from tests.support.polls import ACCOUNT, BROKEN

MANAGEMENT, SECOND, THIRD, FOURTH = ACCOUNT, "222233334444", "333344445555", "444455556666"


def serve(replay, folder, *places, **settings):
    """A place is an account, in us-east-1, or an account and a region."""
    folders = []
    for place in places:
        account, region = (place, "us-east-1") if isinstance(place, str) else place
        folders.append(copy := folder / f"{account}-{region}")
        if not copy.exists():
            shutil.copytree(case_input(BROKEN), copy)
            for path in copy.glob("*.json"):
                text = path.read_text().replace(ACCOUNT, account).replace("us-east-1", region)
                path.write_text(text.replace('"cr-0', f'"cr-{account[0]}'))
    replay.configure(folders=folders, **settings)


def poll_round():
    """As `nodegap poll`, on one thread."""
    for region in (*Scope.LISTINGS, None):
        scopes = claims.polled().order_by("pk")
        regional = scopes.exclude(region__in=Scope.LISTINGS)
        for scope in scopes.filter(region=region) if region else regional:
            poller.poll(scope.pk, even_if_not_due=True)
    alerts.tick(timezone.now())
    alerts.deliver_due()


def open_incidents():
    rows = Incident.objects.filter(state="open")
    return sorted(rows.values_list("scope__source__name", "region"))
