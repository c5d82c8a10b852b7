// Shows what a channel's or a silence's patterns match, while they are typed.
"use strict";

const ROUTE_FIELDS = ["sources", "pools", "tag", "min_usd_per_hour", "min_nodes_missing"];
let matchesRequest = null;

async function showMatches(form) {
  const box = document.getElementById("matches");
  const query = new URLSearchParams([...new FormData(form)].filter(([name]) => ROUTE_FIELDS.includes(name)));
  matchesRequest?.abort();
  const { signal } = (matchesRequest = new AbortController());
  await new Promise((resolve) => setTimeout(resolve, 250));
  try {
    const response = await fetch(`${box.dataset.url}?${query}`, { signal, redirect: "error" });
    if (!response.ok) throw new Error(response.statusText);
    box.innerHTML = (await response.json()).html;
  } catch {
    if (!signal.aborted) box.textContent = "The server did not say what this matches.";
  }
}

document.addEventListener("input", ({ target }) => {
  if (ROUTE_FIELDS.includes(target.name)) showMatches(target.form);
});
