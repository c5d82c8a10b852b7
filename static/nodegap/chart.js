// Draws the page's figure in the viewer's time zone and theme. Zooming loads that time in detail.
"use strict";

const CHART_CONFIG = { displayModeBar: false, showSendToCloud: false, responsive: true, showTips: false, doubleClick: false };
const HOVER_PIXELS = 4;
const NARROW_PIXELS = 600;
// Placed in the container on one axis only, a legend would take its room from the plot's side.
const NARROW_LEGEND = { xref: "container", yref: "container", y: 1, yanchor: "top", font: { size: 11 } };

const parseUtc = (text) => Date.parse(`${text.replace(" ", "T")}Z`);

// Plotly knows no time zones, so it is given the viewer's wall-clock time.
function wallClock(milliseconds, utc) {
  const offset = utc ? 0 : new Date(milliseconds).getTimezoneOffset() * 60000;
  return new Date(milliseconds - offset).toISOString().slice(0, 19);
}

// Plotly shortens a time on the hour or at midnight, as in "2026-03-01 14".
function fromWallClock(text, utc) {
  const [day, time = ""] = text.split(/[ T]/);
  const whole = `${day}T${(time + "00:00:00".slice(time.length)).slice(0, 8)}`;
  return `${new Date(utc ? `${whole}Z` : whole).toISOString().slice(0, 19)}Z`;
}

// Plotly would show the nearest corner of a step line, which may be hours away. This hidden trace
// has the counts in force every few pixels. Where a dip is narrower than that, it has the dip.
function hoverTrace(periods, [start, end], pixels, marks, place) {
  const begins = [...periods.map(([at]) => parseUtc(at)), end];
  const columns = Math.max(1, Math.round(pixels / HOVER_PIXELS));
  const width = (end - start) / columns;
  const points = [];
  let index = 0;
  for (let column = 0; column < columns; column++) {
    const left = start + column * width;
    const mark = marks.find((time) => time >= left && time < left + width);
    let [at, shown, lasted] = [mark ?? left + width / 2, index, ""];
    while (index + 1 < periods.length && begins[index + 1] <= left) index++;
    for (shown = index; shown + 1 < periods.length && begins[shown + 1] <= at; ) shown++;
    for (let other = index; other < periods.length && begins[other] < left + width; other++) {
      const length = begins[other + 1] - begins[other];
      if (begins[other] >= left && length < width && periods[other][2] > periods[shown][2]) {
        [at, shown, lasted] = [begins[other], other, `<br>Lasted ${formatDuration(length / 1000)}`];
      }
    }
    points.push([at, periods[shown][1] + lasted]);
  }
  return {
    type: "scatter",
    mode: "markers",
    name: "Counts",
    showlegend: false,
    x: points.map(([at]) => place(at)),
    y: points.map(() => 0.5),
    yaxis: "y2",
    marker: { color: "rgba(0,0,0,0)", size: 1 },
    customdata: points.map(([, text]) => text),
    hovertemplate: "%{customdata}<extra></extra>",
  };
}

function drawChart() {
  const chart = document.getElementById("chart");
  if (!chart) return;
  const figure = JSON.parse(document.getElementById("figure").textContent);
  chart.hidden = !figure;
  if (!figure) return;
  const { data, layout } = figure;
  const { periods, calendar, timed } = layout.meta ?? {};
  const utc = Boolean(calendar) || usesUtc(); // the ledger's days and months are those of UTC
  const zone = utc ? "UTC" : Intl.DateTimeFormat().resolvedOptions().timeZone;
  const place = (milliseconds) => wallClock(milliseconds, utc);
  const range = layout.xaxis.range.map(parseUtc);
  const marks = data.filter((trace) => trace.mode === "markers").flatMap((trace) => trace.x.map(parseUtc));
  for (const trace of data) trace.x = trace.x.map((x) => x && place(parseUtc(x)));
  // The text of a cell names the time at which the cell begins.
  for (const cell of timed ? data.flatMap((trace) => trace.customdata) : []) {
    cell[1] = cell[1].replace("{time}", formatMoment(new Date(parseUtc(cell[0]))));
  }
  if (periods) data.unshift(hoverTrace(periods, range, chart.clientWidth, marks, place));
  delete layout.meta;
  layout.xaxis.range = range.map(place);
  layout.xaxis.title = { text: zone, standoff: 2, font: { size: 11 } };
  if (layout.height) chart.style.height = `${layout.height}px`;
  delete layout.height; // with it, Plotly would stop following the width
  const { color, fontFamily } = getComputedStyle(chart);
  const card = getComputedStyle(chart.closest(".card"));
  layout.plot_bgcolor = card.backgroundColor; // Plotly edges the hover line in this colour
  layout.font = { color, family: fontFamily, size: 12 };
  layout.hoverlabel = { align: "left", bgcolor: card.backgroundColor, bordercolor: card.borderColor, font: { color: card.color } };
  layout.dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom"; // a finger scrolls the page
  layout.legend.uirevision = "kept";
  if (chart.clientWidth < NARROW_PIXELS) Object.assign(layout.legend, NARROW_LEGEND);
  const first = !chart.layout;
  chart.dataset.zone = zone;
  Plotly.react(chart, data, layout, CHART_CONFIG);
  if (first) followZoom(chart);
  else if (chart.querySelector(".main-svg").clientHeight !== chart.clientHeight) Plotly.Plots.resize(chart);
}

// The zoom is kept in the URL, so a refresh holds it, and a link shows it to a colleague.
function zoomTo(from, to) {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries({ from, to })) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  history.replaceState(null, "", url);
  refresh();
}

function followZoom(chart) {
  chart.on("plotly_relayout", (change) => {
    if (!("xaxis.range[0]" in change || "xaxis.range[1]" in change)) return;
    zoomTo(...chart.layout.xaxis.range.map((x) => fromWallClock(x, chart.dataset.zone === "UTC")));
  });
  chart.on("plotly_doubleclick", () => zoomTo());
}

document.addEventListener("nodegap:redraw", drawChart);
drawChart();
