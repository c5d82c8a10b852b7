// Reloads each `[data-live]` region from the server, and says so when the server is gone.
"use strict";

const REFRESH_MS = 20000;
const TIMEOUT_MS = 10000;
const SELECTION_KEPT_MS = 90000;
let selectedAt = 0;
let lastAnswer = new Date();
let refreshing = false;

function isEdited(field) {
  if (field.tagName === "SELECT") {
    const initial = [...field.options].findIndex((option) => option.defaultSelected);
    return field.selectedIndex !== Math.max(0, initial);
  }
  if (["checkbox", "radio"].includes(field.type)) return field.checked !== field.defaultChecked;
  return field.value !== field.defaultValue;
}

// Replacing a region would lose what is typed or selected in it. A forgotten selection gives way.
function isInUse(region) {
  const selection = getSelection();
  const selecting = !selection.isCollapsed && Date.now() - selectedAt < SELECTION_KEPT_MS;
  const fields = [...region.querySelectorAll("input:not([type=hidden]), select, textarea")];
  return (
    fields.some((field) => field === document.activeElement || isEdited(field)) ||
    (selecting && selection.containsNode(region, true))
  );
}

// Finds the same link, button or fold in the new markup, even when rows have moved.
function counterpart(element, before, after) {
  const key = (other) => other.id || other.getAttribute("href") || other.tagName;
  const alike = (root) => [...root.querySelectorAll(element.tagName)].filter((other) => key(other) === key(element));
  return alike(after)[alike(before).indexOf(element)];
}

function replaceRegion(region, fresh) {
  const focused = region.contains(document.activeElement) && counterpart(document.activeElement, region, fresh);
  for (const fold of region.querySelectorAll("details")) {
    counterpart(fold, region, fresh)?.toggleAttribute("open", fold.open);
  }
  const scrolled = [...region.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
  showTimes(fresh);
  region.replaceWith(fresh);
  fresh.querySelectorAll(".scroll").forEach((box, index) => (box.scrollLeft = scrolled[index] ?? 0));
  if (focused) focused.focus({ preventScroll: true });
}

function showProblem(problem) {
  const banner = document.getElementById("connection");
  banner.hidden = !problem;
  banner.textContent = problem && `${problem} This page shows how things stood at ${formatMoment(lastAnswer)}.`;
  document.title = (problem ? "Offline: " : "") + document.title.replace(/^Offline: /, "");
}

async function fetchPage() {
  const response = await fetch(location.href, { cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.redirected) return { problem: "You are signed out. Reload to sign in." };
  if (!response.ok) return { problem: `The server answered ${response.status}. Still trying.` };
  return { page: new DOMParser().parseFromString(await response.text(), "text/html") };
}

async function refresh() {
  if (refreshing || document.hidden) return;
  refreshing = true;
  const asked = location.href;
  const { page, problem } = await fetchPage().catch(() => ({ problem: "The server cannot be reached. Still trying." }));
  refreshing = false;
  if (asked !== location.href) return refresh(); // the reader has zoomed meanwhile
  if (!page?.body.dataset.now) return showProblem(problem ?? "Something other than nodegap answered.");
  lastAnswer = new Date();
  serverClock.set(page);
  document.title = page.title;
  showProblem("");
  for (const region of document.querySelectorAll("[data-live], #banners")) {
    const fresh = page.getElementById(region.id);
    if (fresh && !isInUse(region)) replaceRegion(region, fresh);
  }
  document.dispatchEvent(new Event("nodegap:redraw"));
}

// The answer to a form has no address that would give it again, so it is left as it is.
if (document.querySelector("[data-live]") && document.body.dataset.method === "GET") {
  setInterval(refresh, REFRESH_MS);
  document.addEventListener("visibilitychange", refresh);
  document.addEventListener("selectionchange", () => (selectedAt = Date.now()));
  addEventListener("online", refresh);
}
