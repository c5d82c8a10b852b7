// Draws the page's figure in the viewer's time zone and theme, keeping the zoom across refreshes.
"use strict";

const CHART_CONFIG = { displayModeBar: false, showSendToCloud: false, responsive: true, showTips: false };

// Plotly knows no time zones, so it is given the viewer's wall-clock time.
function wallClock(utc) {
  if (utc === null || usesUtc()) return utc;
  const moment = new Date(`${utc}Z`);
  return new Date(moment - moment.getTimezoneOffset() * 60000).toISOString().slice(0, 19);
}

function drawChart() {
  const chart = document.getElementById("chart");
  const figure = JSON.parse(document.getElementById("figure").textContent);
  chart.hidden = !figure;
  if (!figure) return;
  const { data, layout } = figure;
  const { color, fontFamily } = getComputedStyle(chart);
  const card = getComputedStyle(chart.closest(".card"));
  const zone = usesUtc() ? "UTC" : Intl.DateTimeFormat().resolvedOptions().timeZone;
  for (const trace of data) trace.x = trace.x.map(wallClock);
  layout.xaxis.range = layout.xaxis.range.map(wallClock);
  layout.xaxis.title = { text: zone, standoff: 2, font: { size: 11 } };
  layout.font = { color, family: fontFamily, size: 12 };
  layout.hoverlabel = { bgcolor: card.backgroundColor, bordercolor: card.borderColor, font: { color: card.color } };
  layout.dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom"; // a finger scrolls the page
  layout.uirevision = zone;
  if (chart.layout?.uirevision === zone && chart.dataset.zoomed) layout.xaxis.range = chart.layout.xaxis.range;
  const first = !chart.layout;
  Plotly.react(chart, data, layout, { ...CHART_CONFIG, doubleClick: false });
  if (first) followZoom(chart);
}

// The range moves on with each refresh, until the reader zooms. A double click lets it move again.
function followZoom(chart) {
  chart.on("plotly_relayout", (change) => {
    if ("xaxis.range[0]" in change) chart.dataset.zoomed = "yes";
  });
  chart.on("plotly_doubleclick", () => {
    delete chart.dataset.zoomed;
    Plotly.purge(chart);
    drawChart();
  });
}

document.addEventListener("nodegap:redraw", drawChart);
drawChart();
