from dashboard.models import Incident
from tests.support.store import store_case


def test_the_page_switches_between_the_tools_that_may_own_the_pool(page, visit, settings):
    settings.PENDING_SECONDS = 0
    store_case("template-fix-keeps-the-kubernetes-version")
    visit(f"/incidents/{Incident.objects.get().pk}/")
    shown = page.locator(".fix-tools").first.locator("code:visible")
    assert "update-nodegroup-version" in shown.inner_text()
    page.locator(".fix-tools summary", has_text="CloudFormation").first.click()
    assert "AWS::EC2::LaunchTemplate" in shown.inner_text()
