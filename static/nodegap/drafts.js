// Keeps a half-written note in this tab while its writer presses other buttons or signs in again.
"use strict";

const draftField = document.querySelector("textarea[data-draft]");
if (draftField) {
  const key = `nodegap:draft:${draftField.dataset.draft}`;
  const draft = sessionStorage.getItem(key) ?? "";
  const notes = [...document.querySelectorAll("[data-note]")].map((note) => note.dataset.note);
  if (notes.includes(draft.trim())) sessionStorage.removeItem(key);
  else draftField.value ||= draft;
  // A refresh replaces the field, so the listener is on the document.
  document.addEventListener("input", ({ target }) => {
    if (target.matches("[data-draft]")) sessionStorage.setItem(key, target.value);
  });
}
