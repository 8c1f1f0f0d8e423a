/* Fills the page from `report`, which src/report/html.c writes. */
const report = JSON.parse(byId("data").textContent);

/* A name has `brief` and `symbol` only where they differ from `full`. */
const briefName = (name) => name.brief ?? name.full;

const functions = report.functions.map((row) => ({ ...row, name: report.names[row.name] }));
const isCurrent = (row) => row.change !== "vanished";
const isSample = report.kind === "sample";

function showSummary() {
  document.title = `${report.profile} \u00b7 profkit`;
  byId("title").textContent = report.profile;
  byId("subtitle").textContent =
    `A profile of ${report.description}` + (report.old ? `, compared with ${report.old.profile}` : "");
  const figures = [
    ["Total weight", formatCount(report.weight)],
    [isSample ? "Functions sampled" : "Functions that ran", formatCount(report.n_ran)],
    [isSample ? "Never sampled" : "Never ran", formatCount(report.n_never_ran)],
    ["Hot functions", formatCount(report.n_hot)],
    ["Hot from a count of", formatCount(report.hot_count)],
  ];
  if (report.old) figures.push(["Weight that moved", formatShare(report.distance)]);
  for (const [term, figure] of figures)
    byId("summary").append(element("div", "panel", element("dt", "", term), element("dd", "", figure)));
  for (const warning of report.warnings) byId("warnings").append(element("p", "warning", `Warning: ${warning}.`));
  for (const omission of report.omissions) byId("omissions").append(element("li", "", omission));
}

/* The heaviest calls whose `end` is the function, by their `otherEnd`. */
function callLines(name, end, otherEnd) {
  const MAX_LINES = 10;
  const calls = report.calls.filter((call) => report.names[call[end]] === name).slice(0, MAX_LINES);
  return calls.map((call) => `${formatCount(call.count)}  ${briefName(report.names[call[otherEnd]])}`).join("\n");
}

function describeFunction(row) {
  const facts = [
    ["Name", row.name.full],
    ["Symbol", row.name.symbol],
    ["Hash", row.hash],
    [isSample ? "Top callers" : "Indirect callers", callLines(row.name, "callee", "caller")],
    [isSample ? "Top callees" : "Indirect callees", callLines(row.name, "caller", "callee")],
  ];
  const list = element("dl", "");
  for (const [term, fact] of facts) if (fact) list.append(element("dt", "", term), element("dd", "code", fact));
  return list;
}

const newShare = (row) => shareOf(row.weight, report.weight);

function functionsTable() {
  const columns = [shareColumn("Share", newShare), countColumn("Weight", (row) => row.weight)];
  if (isSample) columns.push(countColumn("With inlinees", (row) => row.inclusive_weight));
  columns.push(countColumn("Max count", (row) => row.max_count));
  if (report.has_entry_counts) columns.push(countColumn("Entries", (row) => row.entry_count));
  return new FunctionTable(byId("functions-section"), columns, functions, isCurrent, describeFunction);
}

function changesTable() {
  const oldShare = (row) => shareOf(row.old_weight, report.old.weight);
  const change = (row) => newShare(row) - oldShare(row);
  const changeCell = (row) =>
    element("td", change(row) < 0 ? "shrank" : "grew", (change(row) < 0 ? "" : "+") + formatShare(change(row)));
  const what = (row) => [row.hash_changed && "new hash", row.change].filter(Boolean).join(", ");
  const columns = [
    { heading: "Change", key: (row) => Math.abs(change(row)), cell: changeCell },
    shareColumn("Old", oldShare),
    shareColumn("New", newShare),
    { heading: "What", className: "text", key: what, cell: (row) => element("td", "text", what(row)) },
  ];
  byId("changes-section").hidden = byId("changes-link").hidden = false;
  return new FunctionTable(byId("changes-section"), columns, functions, what, describeFunction);
}

function flameGraph() {
  const subject = isSample ? "Callers above callees; inlined code in italics" : "By namespace and class";
  byId("flame-hint").textContent = `${subject}. Click or Enter zooms, arrows move, Esc resets.`;
  const root = isSample ? stacksTree() : scopesTree(functions.filter(isCurrent));
  return new FlameGraph(byId("flame"), byId("flame-status"), root);
}

/* `file.lines` has those near a count, so there may be gaps. Opens at the hottest line. */
function showSourceFile(file) {
  const largest = file.lines.reduce((max, line) => Math.max(max, Number(line.count ?? 0)), 0);
  const body = element("tbody", "code");
  let previous = 0, hottest;
  for (const { number, count, text } of file.lines) {
    if (number > previous + 1) body.append(element("tr", "", element("td", "quiet", "\u22ee"), element("td"), element("td")));
    previous = number;
    const cells = [element("td", "quiet", number), element("td", "", count === undefined ? "" : formatCount(count))];
    const line = element("tr", "", ...cells, element("td", "text", text));
    line.style.setProperty("--fill", `${55 * Math.sqrt(shareOf(count ?? 0, largest))}%`);
    body.append(line);
    if (Number(count) === largest) hottest ??= line;
  }
  const area = byId("source");
  area.replaceChildren(element("table", "", body));
  area.scrollTop = (hottest?.offsetTop ?? 0) - area.clientHeight / 2;
  byId("source-note").textContent = file.note ?? "";
}

function showSources() {
  if (report.sources.length === 0) {
    byId("source-note").textContent = report.no_sources;
    return;
  }
  const chooser = byId("source-file");
  for (const file of report.sources) chooser.append(element("option", "", file.path));
  chooser.addEventListener("change", () => showSourceFile(report.sources[chooser.selectedIndex]));
  chooser.hidden = byId("source").hidden = false;
  chooser.selectedIndex = Math.max(0, report.sources.findIndex((file) => !file.is_unread));
  showSourceFile(report.sources[chooser.selectedIndex]);
}

function connectSearch(tables, flame) {
  const search = byId("search");
  const lighter = new LighterFunctions();
  search.addEventListener("input", async () => {
    const matches = search.value.trim() ? matcher(search.value) : null;
    for (const table of tables) table.filter(matches);
    flame.highlight(matches ?? (() => false));
    const found = report.n_lighter ? await lighter.search(search.value) : null;
    if (found) for (const table of tables) table.addLighter(found);
  });
  onKeys({ "/": () => search.focus() });
}

showSummary();
connectSearch(report.old ? [functionsTable(), changesTable()] : [functionsTable()], flameGraph());
showSources();
