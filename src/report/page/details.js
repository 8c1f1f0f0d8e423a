/* The panel of the open function: its figures, its links to the other views, its callers and its callees. It stays
 * open beside every tab. */
class Details {
  static FIRST_CALLS = 10;
  static MORE_CALLS = 200;

  constructor(panel) {
    this.panel = panel;
    this.symbol = "";
    this.opener = null; // the link that gets the focus back
    this.wantsFocus = false;
    document.addEventListener("click", (event) => this.noteClick(event.target.closest("a.function")));
  }

  /* Or the keyboard would have to pass every row of a table to get here. */
  noteClick(clicked) {
    if (!clicked) return;
    if (!this.panel.contains(clicked)) this.opener = clicked;
    if (clicked.ariaCurrent) this.panel.focus();
    else this.wantsFocus = true;
  }

  async draw({ state, item }) {
    if (state.fn === this.symbol) return;
    const hadFocus = this.panel.contains(document.activeElement);
    const parts = state.fn ? await this.parts(state.fn, item) : [];
    this.symbol = state.fn;
    this.panel.replaceChildren(...parts);
    this.panel.hidden = !state.fn;
    this.panel.scrollTop = 0;
    if (state.fn && (this.wantsFocus || hadFocus)) this.panel.focus();
    else if (hadFocus) this.returnFocus();
    this.wantsFocus = false;
  }

  returnFocus() {
    (this.opener?.offsetParent ? this.opener : document.querySelector("#tabs [aria-current]")).focus();
  }

  async parts(symbol, item) {
    const heading = (name) => element("header", "", element("h2", "code", name), link({ fn: "" }, "close", "Close"));
    if (item === null) return [heading(symbol), element("p", "warning", "This report has no such function.")];
    await loadRows([item], "names");
    const kind = report.has_samples ? ["Callers", "Callees"] : ["Indirect callers", "Indirect callees"];
    const parts = await Promise.all([
      this.places(item),
      this.figures(item),
      this.calls(kind[0], item, "callee", "caller"),
      this.calls(kind[1], item, "caller", "callee"),
      this.otherNames(item),
    ]);
    return [heading(namesOf(item).brief), ...parts];
  }

  async places(item) {
    return element("p", "places", await this.flameLink(item), await this.sourceLink(item));
  }

  async flameLink(item) {
    const [items, totals, oldTotals] = await numbersOf("frame_item", "frame_total", "frame_old_total");
    const frames = rowsWhere(items.length, (frame) => frame > 0 && items[frame] === item);
    const [heaviest] = firstRows(frames, 1, (a, b) => totals[b] - totals[a] || oldTotals[b] - oldTotals[a]);
    if (!heaviest) return element("span", "quiet", "Not in the flame graph");
    return link({ tab: totals[heaviest] ? "flame" : "changes", zoom: heaviest }, "", "In the flame graph");
  }

  async sourceLink(item) {
    if (!report.source) return "";
    const file = report.source.files[(await column("file").get(item)) - 1];
    const hasWarnings = report.source.warnings.length > 0;
    if (!file && hasWarnings) return link({ tab: "source" }, "", "No source line: see the warning");
    if (!file) return element("span", "quiet", "No source line");
    const line = await column("line").get(item);
    const fileName = file.path.split(/[\\/]/).at(-1);
    return link({ tab: "source", file: file.path, line }, "", `Source: ${fileName}:${line}`);
  }

  static list(className, facts) {
    const list = element("dl", className);
    for (const [term, fact] of facts) if (fact) list.append(element("dt", "", term), element("dd", "", fact));
    return list;
  }

  async figures(item) {
    await loadRows([item], "role", "weight", "inclusive_weight", "max_count", "entry_count", "old_weight");
    if (Number(column("role").at(item)) === ROLE.onlyCalled)
      return element("p", "quiet", "The profile has calls to it, but no counts of its own.");
    const count = (name) => formatCount(column(name).at(item));
    const weight = (name, whole) => `${count(name)} (${formatShare(shareOf(column(name).at(item), whole))})`;
    return Details.list("figures", [
      ["Weight", weight("weight", report.weight)],
      ["Old weight", report.old && weight("old_weight", report.old.weight)],
      ["With inlinees", report.has_samples && weight("inclusive_weight", report.weight)],
      ["Max count", count("max_count")],
      ["Entries", report.has_entry_counts && count("entry_count")],
    ]);
  }

  async otherNames(item) {
    const { brief, full, symbol } = namesOf(item);
    const hash = BigInt(await column("hash").get(item));
    return Details.list("names", [
      ["Full name", full !== brief && full],
      ["Symbol", symbol !== full && symbol],
      ["Hash", hash && `0x${hash.toString(16).padStart(16, "0")}`],
    ]);
  }

  /* The calls that have the function at `ownEnd`, each by the function at its `otherEnd`. */
  async calls(title, item, ownEnd, otherEnd) {
    const [own, others, counts] = await numbersOf(ownEnd, otherEnd, "call_count");
    const calls = rowsWhere(own.length, (call) => own[call] === item).sort((a, b) => counts[b] - counts[a]);
    const total = calls.reduce((sum, call) => sum + counts[call], 0);
    const body = element("tbody"), note = element("span", "quiet count");
    const more = button("more", "Show more", async () => (await show(Details.MORE_CALLS))?.querySelector("a").focus());

    const line = (call) => {
      const count = barCell(formatCount(column("call_count").at(call)), shareOf(counts[call], total));
      return element("tr", "", count, element("td", "name", functionLink(others[call])));
    };
    /* Returns the first new line. */
    const show = async (count) => {
      const first = body.rows.length, added = calls.slice(first, first + count);
      await loadRows(added.map((call) => others[call]), "names");
      if (body.rows.length === first) body.append(...added.map(line));
      more.hidden = body.rows.length === calls.length;
      if (more.hidden) note.textContent = calls.length ? formatCount(calls.length) : "none recorded";
      else note.textContent = `the top ${formatCount(body.rows.length)} of ${formatCount(calls.length)}`;
      return body.rows[first];
    };
    await show(Details.FIRST_CALLS);
    const heading = element("div", "heading", element("h3", "", title), note);
    return element("div", `${otherEnd}s`, heading, element("table", "", body), more);
  }
}
