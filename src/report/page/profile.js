/* The profile, as src/report/html.c writes it: a summary, and columns. An item is a function or a scope of the
 * flame graph. Items, frames and calls are known by their row numbers. */
const report = JSON.parse(byId("data").textContent);

/* The numbers of enum pk_html_role and enum pk_change_kind. */
const ROLE = { function: 0, onlyCalled: 1, scope: 2 };
const CHANGES = ["", "grew", "shrank", "appeared", "vanished"];

const openedColumns = {};
const column = (name) => (openedColumns[name] ??= new Column(name));
const numbersOf = (...names) => Promise.all(names.map((name) => column(name).numbers()));
const loadRows = (rows, ...names) => Promise.all(names.map((name) => column(name).load(rows)));

function parseNames(row) {
  const [brief, full, symbol] = row.split("\t");
  return { brief, full: full || brief, symbol: symbol || full || brief };
}

const namesOf = (item) => parseNames(column("names").at(item));

/* Filled by links, so that only an address from elsewhere needs a search. */
const itemsBySymbol = new Map();

/* The function that has the symbol, or null. */
async function findFunction(symbol) {
  if (!symbol) return null;
  if (itemsBySymbol.has(symbol)) return itemsBySymbol.get(symbol);
  let found = null;
  for await (const [first, rows] of column("names").eachBlock()) {
    const named = rowsWhere(rows.length, (i) => rows[i].includes(symbol) && parseNames(rows[i]).symbol === symbol);
    for (const i of named) if (Number(await column("role").get(first + i)) !== ROLE.scope) found ??= first + i;
    if (found !== null) break;
  }
  itemsBySymbol.set(symbol, found);
  return found;
}

/* Thrown when the user has typed on, so that a search's result is no longer wanted. */
class Superseded extends Error {}

let latestSearch = { query: "", found: null };

/* The set of items whose names hold every word of the query, in any form and any case. Null if it has no words. */
async function findMatches(query, isStillWanted) {
  const patterns = wordsOf(query).map((word) => wordPattern(word, "i"));
  if (patterns.length === 0) return null;
  if (query === latestSearch.query) return latestSearch.found;
  const isMatch = new Uint8Array((await column("role").numbers()).length);
  for await (const [first, rows] of column("names").eachBlock()) {
    if (!isStillWanted()) throw new Superseded();
    rows.forEach((row, i) => (isMatch[first + i] = patterns.every((pattern) => pattern.test(row))));
  }
  latestSearch = { query, found: { has: (item) => isMatch[item] === 1 } };
  return latestSearch.found;
}

const formatChange = (share) => (share < 0 ? "" : "+") + formatShare(share);
const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
