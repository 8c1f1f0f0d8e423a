/* A sortable table of functions. Only the first rows are in the document, so any number stays quick.
 *
 * A column has a `heading`, a `key` that gives a row's value for sorting, and a `cell` that makes its <td>. */
class FunctionTable {
  static ROWS_AT_A_TIME = 100;

  /* It shows those of `rows` for which `keeps` is true. */
  constructor(section, columns, rows, keeps, describe) {
    this.columns = [...columns, this.nameColumn(describe)];
    this.rows = rows.filter(keeps);
    this.keeps = keeps;
    this.matches = null;
    this.lighter = null; // what a search of the lighter functions found
    this.count = section.querySelector(".count");
    this.more = section.querySelector(".more");
    this.more.addEventListener("click", () => this.showMore()?.querySelector("button").focus());
    const table = section.querySelector("table");
    this.headings = this.columns.map((column) => this.heading(column));
    table.createTHead().insertRow().append(...this.headings);
    this.body = table.createTBody();
    this.sortBy(this.columns[0]);
  }

  nameColumn(describe) {
    const cell = (row) => {
      const button = element("button", "code", briefName(row.name));
      button.ariaExpanded = "false";
      button.addEventListener("click", () => this.toggleDetails(button, () => describe(row)));
      return element("td", "name", button);
    };
    return { heading: "Function", className: "name", isText: true, key: (row) => row.name.full, cell };
  }

  toggleDetails(button, describe) {
    const line = button.closest("tr");
    const wasOpen = button.ariaExpanded === "true";
    button.ariaExpanded = String(!wasOpen);
    if (wasOpen) {
      line.nextSibling.remove();
      return;
    }
    const cell = element("td", "", describe());
    cell.colSpan = this.columns.length;
    line.after(element("tr", "details", cell));
  }

  heading(column) {
    const button = element("button", "", column.heading);
    button.addEventListener("click", () => this.sortBy(column));
    const heading = element("th", column.className, button);
    heading.scope = "col";
    return heading;
  }

  inOrder(rows) {
    const sign = this.isRising ? 1 : -1;
    const keyed = rows.map((row) => ({ row, key: this.sortedBy.key(row) }));
    return keyed.sort((a, b) => sign * ((a.key > b.key) - (a.key < b.key))).map(({ row }) => row);
  }

  sortBy(column) {
    this.isRising = column === this.sortedBy ? !this.isRising : Boolean(column.isText);
    this.sortedBy = column;
    this.sorted = this.inOrder(this.rows);
    this.headings.forEach((heading, i) => {
      heading.ariaSort = this.columns[i] !== column ? null : this.isRising ? "ascending" : "descending";
    });
    this.draw();
  }

  /* `matches` is null when nothing is searched for. */
  filter(matches) {
    this.matches = matches;
    this.lighter = null;
    this.draw();
  }

  addLighter({ rows, isCut }) {
    this.lighter = { rows: rows.filter(this.keeps), isCut };
    if (this.lighter.rows.length) this.draw();
    else this.showCount();
  }

  showCount() {
    const nLighterFound = this.lighter?.rows.length ?? 0;
    const [found, all] = [formatCount(this.found.length - nLighterFound), formatCount(this.rows.length)];
    const lighter = `the ${formatCount(report.n_lighter)} lighter functions`;
    let rest = `; a search also finds ${lighter}`;
    if (this.matches) rest = `; searching ${lighter}\u2026`;
    if (this.lighter) rest = `, and ${formatCount(nLighterFound)} of ${lighter}`;
    if (this.lighter?.isCut) rest += "; more of those match, so add a word";
    this.count.textContent = (this.matches ? `${found} of ${all} match` : all) + (report.n_lighter ? rest : "");
  }

  draw() {
    this.found = this.matches ? this.sorted.filter((row) => this.matches(row.name)) : this.sorted;
    if (this.lighter) this.found = this.inOrder([...this.found, ...this.lighter.rows]);
    this.showCount();
    this.body.replaceChildren();
    this.nShown = 0;
    this.showMore();
  }

  /* Returns the first new line. */
  showMore() {
    const rows = this.found.slice(this.nShown, this.nShown + FunctionTable.ROWS_AT_A_TIME);
    const lines = rows.map((row) => element("tr", "", ...this.columns.map((column) => column.cell(row))));
    this.body.append(...lines);
    this.nShown += rows.length;
    this.more.hidden = this.nShown === this.found.length;
    return lines[0];
  }
}

function countColumn(heading, count) {
  return { heading, key: (row) => Number(count(row)), cell: (row) => element("td", "", formatCount(count(row))) };
}

function shareColumn(heading, share) {
  const cell = (row) => {
    const made = element("td", "share", formatShare(share(row)));
    made.style.setProperty("--fill", formatShare(share(row)));
    return made;
  };
  return { heading, key: share, cell };
}
