// Times in the viewer's zone, the theme and zone switches, copy buttons, menus and forms.
"use strict";

const NEXT_THEME = { auto: "dark", dark: "light", light: "auto" };
const SENT_MS = 10000;
const usesUtc = () => preferences.get("zone") === "utc";

// Ages are measured on the server's clock, so a laptop whose clock is off still shows true ones.
const serverClock = {
  set(page) {
    this.ahead = Date.parse(page.body.dataset.now) - Date.now();
  },
  now() {
    return Date.now() + this.ahead;
  },
};
serverClock.set(document);

function formatDuration(seconds) {
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days} d ${hours % 24} h`.replace(/ 0 h$/, "");
  if (hours) return `${hours} h ${minutes % 60} min`.replace(/ 0 min$/, "");
  return minutes ? `${minutes} min` : `${Math.floor(seconds)} s`;
}

function formatMoment(moment) {
  return moment.toLocaleString(undefined, {
    year: moment.getFullYear() === new Date().getFullYear() ? undefined : "numeric",
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    hourCycle: "h23",
    timeZone: usesUtc() ? "UTC" : undefined,
    timeZoneName: "short",
  });
}

function formatAge(moment) {
  const seconds = (serverClock.now() - moment) / 1000;
  return seconds > -2 ? `${formatDuration(Math.max(0, seconds))} ago` : `in ${formatDuration(-seconds)}`;
}

function showTimes(root = document) {
  for (const element of root.querySelectorAll("time[data-style]")) {
    const format = element.dataset.style === "age" ? formatAge : formatMoment;
    const text = format(new Date(element.dateTime));
    if (element.textContent !== text) element.textContent = text;
  }
}

function showSwitches() {
  const theme = document.getElementById("theme-switch");
  const zone = document.getElementById("zone-switch");
  theme.textContent = `Theme: ${preferences.get("theme") ?? "auto"}`;
  zone.textContent = usesUtc() ? "Time: UTC" : "Time: local";
  theme.hidden = zone.hidden = false;
}

async function copyCode(button) {
  const code = button.closest(".code").querySelector("code");
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    // Browsers offer the clipboard only over HTTPS and on loopback.
    getSelection().selectAllChildren(code);
    button.textContent = "Selected: press Ctrl+C";
  }
  setTimeout(() => (button.textContent = "Copy"), 2500);
}

// Sorting or filtering loads the page anew, which should not lose the reader's place.
function keepScroll(event) {
  if (event.target.closest(`${event.type === "submit" ? "form" : "a"}[data-keep-scroll]`)) {
    preferences.quietly("scroll", `${location.pathname} ${scrollY}`);
  }
}

// The next page of a list is read from its first row.
function keepList({ target }) {
  const list = target.closest("[data-paging]")?.closest(".card");
  if (list) preferences.quietly("scroll", `${location.pathname} ${list.getBoundingClientRect().top + scrollY - 8}`);
}

function restoreScroll() {
  const [path, top] = (preferences.get("scroll") ?? "").split(" ");
  if (path === location.pathname) scrollTo(0, Number(top));
  preferences.quietly("scroll", "");
}

document.addEventListener("click", (event) => {
  const { target } = event;
  keepScroll(event);
  keepList(event);
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
  if (target.matches("[data-copy]")) copyCode(target);
  if (target.id === "zone-switch") preferences.set("zone", usesUtc() ? "local" : "utc");
  if (target.id === "theme-switch") preferences.set("theme", NEXT_THEME[preferences.get("theme") ?? "auto"]);
});

// The server also acts only once. The mark wears off, for a reader who stopped the page loading.
function markSent(form) {
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), SENT_MS);
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  const question = form.dataset.confirm;
  if (form.ariaBusy || (question && !confirm(question))) return event.preventDefault();
  if (form.method === "post") markSent(form);
  keepScroll(event);
});

document.addEventListener("keydown", (event) => {
  const menu = document.querySelector(".menu[open]");
  if (event.key === "Escape" && menu) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
});

document.addEventListener("nodegap:redraw", () => {
  showTimes();
  showSwitches();
});

showTimes();
showSwitches();
restoreScroll();
setInterval(showTimes, 5000);
