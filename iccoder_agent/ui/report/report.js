"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];
const stops = all(".stop");

function showLine({ file, line }) {
  const listing = all(".source").find((source) => source.dataset.file === file);
  if (!listing) return;
  for (const source of all(".source")) source.hidden = source !== listing;
  for (const row of all(".row.current")) row.classList.remove("current");
  const row = listing.querySelector(`[data-line="${line}"]`);
  if (!row) return;
  row.classList.add("current");
  const pane = listing.querySelector(".code");
  pane.scrollTop = row.offsetTop - pane.clientHeight / 2;
}

function showTime({ time, place, signal, before }) {
  const cursor = document.getElementById("cursor");
  if (!cursor) return;
  const isDrawn = place !== "";
  cursor.setAttribute("visibility", isDrawn ? "visible" : "hidden");
  document.getElementById("cursor-time").textContent = isDrawn
    ? `Cursor at ${time}${before && ", as the check saw it"}`
    : time ? `${time} is outside this excerpt` : "No time is tied to this line";
  const hasBegun = ([left]) => (before ? left < Number(place) : left <= Number(place));
  for (const name of all(".name")) {
    const reading = isDrawn && JSON.parse(name.dataset.readings).findLast(hasBegun);
    name.querySelector("b").textContent = reading ? reading[1] : "";
    name.classList.toggle("current", signal !== "" && name.title === signal);
  }
  if (!isDrawn) return;
  for (const end of ["x1", "x2"]) cursor.setAttribute(end, `${place}%`);
  const pane = document.querySelector(".scroll");
  pane.scrollLeft = (pane.scrollWidth * place) / 100 - pane.clientWidth / 2;
}

function choose(stop) {
  for (const other of stops) other.setAttribute("aria-current", other === stop);
  showLine(stop.dataset);
  showTime(stop.dataset);
}

stops.forEach((stop, position) => {
  stop.addEventListener("click", () => choose(stop));
  stop.addEventListener("keydown", (event) => {
    const next = stops[position + { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    if (!next) return;
    event.preventDefault();
    next.focus();
    choose(next);
  });
});
if (stops.length) choose(stops[0]);
// The page opens with the mismatch in view, even if its cause lies far back.
for (const failure of all("#failure")) {
  const pane = failure.closest(".scroll");
  pane.scrollLeft = Math.max(pane.scrollLeft, failure.x1.baseVal.value - pane.clientWidth * 0.85);
}
