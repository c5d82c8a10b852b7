// Runs before the first paint, so that a chosen theme never flashes. Also keeps the preferences.
"use strict";

const preferences = {
  get(name) {
    try {
      return localStorage.getItem(`nodegap.${name}`);
    } catch {
      return this[name] ?? null; // storage is blocked: the choice lasts for this page
    }
  },
  quietly(name, value) {
    try {
      localStorage.setItem(`nodegap.${name}`, value);
    } catch {
      this[name] = value;
    }
  },
  set(name, value) {
    this.quietly(name, value);
    applyTheme();
    document.dispatchEvent(new Event("nodegap:redraw"));
  },
};

function applyTheme() {
  document.documentElement.dataset.theme = preferences.get("theme") ?? "auto";
}

applyTheme();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () =>
  document.dispatchEvent(new Event("nodegap:redraw")),
);
