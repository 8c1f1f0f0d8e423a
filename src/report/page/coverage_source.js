/* Steps through what a source page shows as missed: lines, regions or branches. */
class MissFinder {
  static KINDS = [
    { key: "l", noun: "line", find: MissFinder.firstMissedLines },
    { key: "r", noun: "region", find: () => [...document.querySelectorAll(".region.red")] },
    { key: "b", noun: "branch", find: () => [...document.querySelectorAll(".branch.red")] },
  ];

  constructor(controls) {
    const actions = {};
    for (const { key, noun, find } of MissFinder.KINDS) {
      const misses = find();
      if (misses.length === 0 && key !== "l") continue;
      actions[key] = () => this.step(misses, noun, 1);
      actions[key.toUpperCase()] = () => this.step(misses, noun, -1);
      const button = element("button", "", `Next missed ${noun} `, element("kbd", "", key.toUpperCase()));
      button.title = "With Shift, the key goes back";
      button.addEventListener("click", actions[key]);
      controls.append(button);
    }
    this.status = element("span", "quiet");
    this.status.role = "status";
    controls.append(this.status);
    onKeys(actions);
    window.addEventListener("hashchange", () => this.select(null));
  }

  /* Missed lines that follow each other are one stop. Those of macros and instantiations are none. */
  static firstMissedLines() {
    const isMissed = (row) => row?.cells[1]?.className === "uncovered-line";
    const rows = [...document.querySelectorAll("td.uncovered-line")].map((cell) => cell.parentNode);
    return rows.filter((row) => !row.closest(".expansion-view") && !isMissed(row.previousElementSibling));
  }

  select(miss) {
    this.selected?.classList.remove("selected");
    this.selected = miss;
    miss?.classList.add("selected");
  }

  /* Goes on from the last stop, or else from the line that the address names. It wraps around at the ends. */
  step(misses, noun, direction) {
    if (misses.length === 0) {
      this.status.textContent = `No ${noun} was missed.`;
      return;
    }
    const from = this.selected ?? document.querySelector(":target");
    const way = direction > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
    const ordered = direction > 0 ? misses : [...misses].reverse();
    const next = ordered.find((miss) => from?.compareDocumentPosition(miss) & way) ?? ordered[0];
    this.select(next);
    next.scrollIntoView({ block: "center" });
    const line = next.closest("tr[id]");
    if (line) history.replaceState(null, "", `#${line.id}`);
    this.status.textContent = `${misses.indexOf(next) + 1} of ${misses.length}`;
  }
}

document.addEventListener("DOMContentLoaded", () => byId("controls") && new MissFinder(byId("controls")));
