// Shortcuts only: every page works without this file.
const rows = [...document.querySelectorAll("[data-row]")];
const ticks = [...document.querySelectorAll("input[name=id]")];
const all = document.querySelector("[data-all]");
const actions = { r: "release", d: "reject", u: "restore", a: "approve", t: "retire", y: "true", n: "false", s: "unsure" };

const current = () => document.activeElement.closest("[data-row]") ?? document.querySelector("[data-only]");
const focusRow = (place) => rows[Math.max(0, Math.min(rows.length - 1, place))]?.focus();

function decide(action) {
  const bulk = ticks.some((tick) => tick.checked) && document.querySelector(`[data-bulk=${action}]`);
  (bulk || current()?.querySelector(`[data-action=${action}]`))?.click();
}

function edit() {
  const link = current()?.querySelector("[data-open]");
  if (link) location.href = `${link.href}#edit`;
  else document.getElementById("edit")?.focus();
}

const keys = {
  j: () => focusRow(rows.indexOf(current()) + 1),
  k: () => focusRow(rows.indexOf(current()) - 1),
  x: () => current()?.querySelector("input[name=id]")?.click(),
  "*": () => all?.click(),
  "/": () => document.querySelector("input[type=search]")?.focus(),
  e: edit,
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("textarea, select, [type=search]")) return;
  if (event.key in actions && !event.repeat) decide(actions[event.key]);
  else if (event.key in keys) keys[event.key]();
  else if (event.key === "Enter" && event.target.matches("[data-row]")) current().querySelector("[data-open]")?.click();
  else if (event.key !== "Enter" || !event.target.matches("[type=checkbox]")) return; // Enter there would press Release
  event.preventDefault();
});

all?.addEventListener("change", () => ticks.forEach((tick) => (tick.checked = all.checked)));

// Going back, a browser puts ticks back by their place in the list, where another memory may now be.
addEventListener("pageshow", () => [...ticks, all].forEach((tick) => tick && (tick.checked = false)));

// A decision reloads the page. The cursor comes back to where it was.
document.addEventListener("submit", () => sessionStorage.setItem("row", rows.indexOf(current())));
const place = Number(sessionStorage.getItem("row") ?? -1);
sessionStorage.removeItem("row");
if (place >= 0) focusRow(place);
