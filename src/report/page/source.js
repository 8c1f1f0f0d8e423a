/* One source file beside its counts. The page has only the lines near a count, so there may be gaps. */
class SourceView {
  static MAX_LINES = 2000; // in the document at a time
  static MAX_FUNCTIONS_OF_LINE = 3; // a template may have thousands

  constructor(area) {
    this.chooser = area.querySelector("select");
    this.notes = area.querySelector(".notes");
    this.scroller = area.querySelector(".scroll");
    this.files = report.source?.files ?? [];
    for (const file of this.files) this.chooser.append(element("option", "", file.path));
    this.chooser.addEventListener("change", () => go({ file: this.files[this.chooser.selectedIndex].path, line: "" }));
    this.chooser.hidden = this.scroller.hidden = this.files.length === 0;
    this.rows = new Map(); // by line number
    document.addEventListener("click", (event) => this.noteClick(event.target.closest("a")));
  }

  /* A link to a line scrolls to it again, even if that leaves the address as it is. */
  noteClick(clicked) {
    if (!changesOfLinks.get(clicked)?.line) return;
    this.target = null;
    if (clicked.href === location.href) dispatchEvent(new Event("hashchange"));
  }

  async draw({ state, item, isNewTab }) {
    if (isNewTab) this.target = null; // so that coming back shows the chosen line
    const named = this.files.findIndex((file) => file.path === state.file);
    const index = named >= 0 ? named : Math.max(0, this.files.findIndex((file) => file.has_text));
    const isMissing = named < 0 && state.file !== "";
    if (this.files.length && index !== this.file?.index) await this.loadFile(index);
    this.showNotes(isMissing ? state.file : null);
    if (!this.file) return;
    this.chooser.selectedIndex = index;
    await this.goToLine(isMissing ? 0 : Number(state.line) || 0, item);
    markOpenFunction(this.scroller, item);
  }

  showNotes(missingPath) {
    const warnings = [...(report.source?.warnings ?? []), this.file?.note];
    if (missingPath) warnings.push(`this report has no file ${missingPath}`);
    let remark = report.source?.caveat;
    if (!report.source) remark = "To see counts beside the source, make this report with the profiled binary.";
    else if (!this.file) remark = "No line of the binary has a count. Is it the program that was profiled?";
    this.notes.replaceChildren(...warnings.filter(Boolean).map(warningLine));
    if (remark) this.notes.append(element("p", "quiet", remark));
  }

  async loadFile(index) {
    const file = JSON.parse(await column("source").get(index));
    const lines = file.lines.map(([number, count, text]) => ({ number, count, text }));
    const hottest = lines.reduce((best, line) => (Number(line.count || -1) > Number(best.count || -1) ? line : best));
    const [files, starts, weights] = await numbersOf("file", "line", "weight");
    const functions = new Map(); // by the line where they start, the heaviest first
    const items = rowsWhere(files.length, (item) => files[item] === index + 1);
    for (const item of items.sort((a, b) => weights[b] - weights[a])) {
      if (!functions.has(starts[item])) functions.set(starts[item], []);
      functions.get(starts[item]).push(item);
    }
    this.file = { index, note: file.note, lines, hottest, functions };
    this.rows.clear();
  }

  /* Without a chosen line, it shows the hottest. */
  async goToLine(chosen, openItem) {
    const { lines, hottest } = this.file;
    const target = chosen ? (lines.find((line) => line.number >= chosen) ?? lines.at(-1)) : hottest;
    const isNew = !this.rows.has(target.number);
    if (isNew) await this.showLinesAround(lines.indexOf(target), openItem);
    for (const [number, row] of this.rows) markCurrent(row, number === chosen);
    if (!isNew && target === this.target) return;
    this.target = target;
    const top = this.rows.get(target.number).offsetTop, { scrollTop, clientHeight } = this.scroller;
    const isInSight = top >= scrollTop && top < scrollTop + 0.9 * clientHeight;
    if (isNew || !isInSight) this.scroller.scrollTop = top - clientHeight / 3;
  }

  async showLinesAround(middle, openItem) {
    const { lines, functions } = this.file;
    const start = Math.max(0, middle - SourceView.MAX_LINES / 2), end = start + SourceView.MAX_LINES;
    const shown = lines.slice(start, end);
    const namedAt = (line) => {
      const all = functions.get(line.number) ?? [];
      return all.filter((item, place) => place < SourceView.MAX_FUNCTIONS_OF_LINE || item === openItem);
    };
    await loadRows(shown.flatMap(namedAt), "names");

    const body = element("tbody", "code");
    const wideRow = (className, ...content) =>
      body.append(element("tr", className, element("td"), element("td"), element("td", "text", ...content)));
    this.rows.clear();
    if (start > 0) wideRow("", this.lineLink(lines[start - 1], "Earlier lines"));
    shown.forEach((line, i) => {
      if (i > 0 && line.number > shown[i - 1].number + 1) wideRow("quiet", "\u22ee");
      for (const item of namedAt(line)) wideRow("start", functionLink(item));
      const nUnnamed = (functions.get(line.number)?.length ?? 0) - namedAt(line).length;
      if (nUnnamed) wideRow("start quiet", `and ${counted(nUnnamed, "lighter function")}`);
      body.append(this.lineRow(line));
    });
    if (end < lines.length) wideRow("", this.lineLink(lines[end], "Later lines"));
    this.scroller.replaceChildren(element("table", "", body));
  }

  lineLink(line, text) {
    return link({ file: this.files[this.file.index].path, line: line.number }, "", text);
  }

  lineRow(line) {
    const number = this.lineLink(line, line.number);
    number.tabIndex = -1; // thousands of stops would trap the keyboard
    const count = element("td", "", line.count && formatCount(line.count));
    const row = element("tr", "line", element("td", "number", number), count, element("td", "text", line.text));
    row.style.setProperty("--fill", `${55 * Math.sqrt(shareOf(line.count, this.file.hottest.count))}%`);
    this.rows.set(line.number, row);
    return row;
  }
}

const warningLine = (text) => element("p", "warning", `Warning: ${text}.`);
