/* A sortable table of functions. Only the first rows are in the document, so any number stays quick.
 *
 * A column has a `heading`, a `key` that gives a row's value for sorting, and a `cell` that makes its <td>. */
class FunctionTable {
  static ROWS_AT_A_TIME = 100;

  constructor(section, columns, rows, describe) {
    this.columns = [...columns, this.nameColumn(describe)];
    this.rows = rows;
    this.matches = () => true;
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

  sortBy(column) {
    this.isRising = column === this.sortedBy ? !this.isRising : Boolean(column.isText);
    this.sortedBy = column;
    const sign = this.isRising ? 1 : -1;
    const keyed = this.rows.map((row) => ({ row, key: column.key(row) }));
    keyed.sort((a, b) => sign * ((a.key > b.key) - (a.key < b.key)));
    this.sorted = keyed.map(({ row }) => row);
    this.headings.forEach((heading, i) => {
      heading.ariaSort = this.columns[i] !== column ? null : this.isRising ? "ascending" : "descending";
    });
    this.filter(this.matches);
  }

  filter(matches) {
    this.matches = matches;
    this.found = this.sorted.filter((row) => matches(row.name));
    const [found, all] = [formatCount(this.found.length), formatCount(this.rows.length)];
    const nLeftOut = report.n_functions_left_out;
    const scope = nLeftOut ? `; the ${formatCount(nLeftOut)} lightest functions are not in this page` : "";
    this.count.textContent = (found === all ? all : `${found} of ${all} match`) + scope;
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
