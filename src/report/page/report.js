/* Puts the page together, and draws its views whenever the state changes. A view's `draw` gets the `state`, the
 * `item` of the open function or null, the `matches` of the search or null, and whether it `isNewTab`. */
function showSummary() {
  document.title = `${report.profile} \u00b7 profkit`;
  byId("title").textContent = report.profile;
  byId("subtitle").textContent =
    `A profile of ${report.description}` + (report.old ? `, compared with ${report.old.profile}` : "");
  const figures = [
    ["Total weight", formatCount(report.weight)],
    [report.has_samples ? "Functions sampled" : "Functions that ran", formatCount(report.n_ran)],
    [report.has_samples ? "Never sampled" : "Never ran", formatCount(report.n_never_ran)],
    ["Hot functions", formatCount(report.n_hot)],
    ["Hot from a count of", formatCount(report.hot_count)],
  ];
  if (report.old) figures.push(["Moved or has a new hash", formatShare(report.old.distance)]);
  for (const [term, figure] of figures)
    byId("summary").append(element("div", "", element("dt", "", term), element("dd", "", figure)));

  const warnings = [...report.warnings];
  if (report.n_left_out) {
    const kept = `${formatCount(report.n_functions - report.n_left_out)} of ${formatCount(report.n_functions)}`;
    warnings.push(`this page was made with only the heaviest ${kept} functions, and the frames and calls among those`);
  }
  byId("warnings").append(...warnings.map(warningLine));
  byId("flame-hint").textContent = report.has_samples
    ? "Callers are above callees, and inlined code is in italics."
    : "Instrumentation has no stacks, so functions are grouped by namespace and class.";
}

/* The ways to sort Changes that people look for first. */
class ChangeOrders {
  constructor(area) {
    const orders = { "-size": "Largest changes", "-growth": "Grew most", growth: "Shrank most" };
    this.links = new Map(Object.entries(orders).map(([changes, text]) => [changes, link({ changes }, "", text)]));
    area.append(...this.links.values());
  }

  draw({ state }) {
    for (const [changes, shown] of this.links) markCurrent(shown, changes === state.changes);
  }
}

/* A tab's first view is where Enter in the search box leads. */
function makeTabs() {
  const sourceTitle = report.source?.warnings.length ? "Source \u26a0" : "Source";
  const tabs = [
    { id: "functions", title: "Functions", views: [functionsTable(byId("functions"))] },
    { id: "flame", title: "Flame graph", views: [new FlameGraph(byId("flame"), false)] },
    { id: "source", title: sourceTitle, views: [new SourceView(byId("source"))] },
  ];
  if (report.old) {
    const flame = new FlameGraph(byId("changes-flame"), true);
    const views = [changesTable(byId("changes-table")), flame, new ChangeOrders(byId("change-orders"))];
    tabs.unshift({ id: "changes", title: "Changes", views });
  }
  for (const tab of tabs) tab.link = byId("tabs").appendChild(link({ tab: tab.id }, "", tab.title));
  return tabs;
}

class Page {
  constructor() {
    this.tabs = makeTabs();
    this.details = new Details(byId("details"));
    this.search = byId("search");
    this.drawing = Promise.resolve();
    this.drawnAddress = null;
    this.connectSearch();
    const step = (direction) => this.tab.views.forEach((view) => view.step?.(direction));
    onKeys({ "/": () => this.search.select(), Escape: () => this.close(), n: () => step(1), p: () => step(-1) });
    addEventListener("hashchange", () => this.update());
    addEventListener("pageshow", () => this.update()); // a browser may have put back old values of the controls
  }

  /* One drawing at a time, each of the latest state. */
  update() {
    this.drawing = this.drawing.then(() => this.draw()).catch((error) => this.fail(error));
  }

  async draw() {
    const address = location.href, state = readState();
    document.body.ariaBusy = "true";
    if (this.search.value !== state.q) this.search.value = state.q;
    const tab = this.tabs.find((each) => each.id === state.tab) ?? this.tabs[0];
    const item = await findFunction(state.fn);
    const matches = await findMatches(state.q, () => readState().q === state.q);
    const isNewTab = tab !== this.tab;
    this.showTab(tab);
    for (const view of [this.details, ...tab.views]) await view.draw({ state, item, matches, isNewTab });
    refreshLinks();
    document.body.ariaBusy = null;
    this.drawnAddress = address;
  }

  fail(error) {
    if (error instanceof Superseded) return;
    document.body.ariaBusy = null;
    byId("warnings").append(warningLine(`the page cannot be drawn; its file may be damaged (${error.message})`));
    reportError(error);
  }

  showTab(shown) {
    this.tab = shown;
    for (const tab of this.tabs) {
      byId(tab.id).hidden = tab !== shown;
      markCurrent(tab.link, tab === shown);
    }
  }

  connectSearch() {
    this.search.addEventListener("input", () => {
      const { q, tab } = readState();
      const changes = { q: this.search.value, tab: tab === "source" ? "functions" : tab };
      if (q && changes.q && tab === changes.tab) amend(changes);
      else go(changes);
    });
    this.search.addEventListener("keydown", async (event) => {
      if (event.key === "Escape") {
        event.preventDefault();
        if (this.search.value) go({ q: "" });
        else this.close();
      } else if (event.key === "Enter") {
        this.update();
        await this.drawing;
        this.tab.views[0].goToFirstMatch?.();
      }
    });
  }

  /* Undoes one thing: the open function, or else the zoom, or else the search. */
  close() {
    const state = readState();
    const hasFlame = this.tab.views.some((view) => view instanceof FlameGraph);
    const key = ["fn", ...(hasFlame ? ["zoom"] : []), "q"].find((each) => state[each] !== DEFAULT_STATE[each]);
    if (key) go({ [key]: DEFAULT_STATE[key] });
  }
}

showSummary();
const page = new Page();
page.update();
