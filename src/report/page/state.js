/* All that the user has chosen is one object of strings, and the address after "#" is its only store. Controls
 * change the address, and report.js draws the views from it. So Back, Forward, reloading and sending a link all
 * work without code of their own. */
const DEFAULT_STATE = {
  tab: report.old ? "changes" : "functions",
  q: "", // the search
  sort: "-share", // a column of Functions, after "-" if the largest come first
  changes: "-size", // the same for Changes
  fn: "", // the symbol of the open function
  zoom: "0", // a frame
  file: "", // a source file's path
  line: "",
};

function readState() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(Object.entries(DEFAULT_STATE).map(([key, value]) => [key, given.get(key) ?? value]));
}

function addressWith(changes) {
  const chosen = Object.entries({ ...readState(), ...changes });
  return `#${new URLSearchParams(chosen.filter(([key, value]) => String(value) !== DEFAULT_STATE[key]))}`;
}

/* A step that Back undoes. */
function go(changes) {
  location.assign(addressWith(changes));
}

/* A small move, such as one more letter of a search, which joins the step before. */
function amend(changes) {
  location.replace(addressWith(changes));
}

const changesOfLinks = new WeakMap();

/* A real link, so that it can be copied or opened in a new window. */
function link(changes, className, ...children) {
  const made = element("a", className, ...children);
  made.href = addressWith(changes);
  changesOfLinks.set(made, changes);
  return made;
}

/* A link keeps whatever it does not change, so its address follows the state. */
function refreshLinks() {
  for (const shown of document.querySelectorAll("a"))
    if (shown.offsetParent) shown.href = addressWith(changesOfLinks.get(shown));
}

/* The change that opens a function. Its names must be loaded. */
function opening(item) {
  const { symbol } = namesOf(item);
  itemsBySymbol.set(symbol, item);
  return { fn: symbol };
}

function functionLink(item) {
  const made = link(opening(item), "function code", namesOf(item).brief);
  made.dataset.item = item;
  return made;
}

function markCurrent(marked, isCurrent) {
  marked.ariaCurrent = isCurrent ? "true" : null;
}

function markOpenFunction(area, item) {
  for (const shown of area.querySelectorAll(".function")) markCurrent(shown, Number(shown.dataset.item) === item);
}

function button(className, text, action) {
  const made = element("button", className, text);
  made.addEventListener("click", action);
  return made;
}
