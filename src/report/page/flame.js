/* The tree of frames. Frame 0 is the root, and parents come before children. In a comparison a frame's width is the
 * sum of its old and new shares, so that what vanished has a place too. */
class FrameTree {
  static async load(isComparison) {
    const columns = ["frame_parent", "frame_item", "frame_total", "frame_old_total"];
    const [parents, items, totals, oldTotals] = await numbersOf(...columns);
    const tree = Object.assign(new FrameTree(), { parents, items, totals, oldTotals, sortedChildren: new Map() });
    items[0] = -1; // the root has none
    tree.widths = totals.map((_, frame) => tree.share(frame) + (isComparison ? tree.oldShare(frame) : 0));
    tree.firstChild = new Uint32Array(parents.length);
    tree.nextSibling = new Uint32Array(parents.length);
    for (let frame = parents.length - 1; frame > 0; frame--) {
      if (!tree.widths[frame]) continue;
      tree.nextSibling[frame] = tree.firstChild[parents[frame]];
      tree.firstChild[parents[frame]] = frame;
    }
    return tree;
  }

  share(frame) {
    return shareOf(this.totals[frame], this.totals[0]);
  }

  oldShare(frame) {
    return shareOf(this.oldTotals[frame], this.oldTotals[0]);
  }

  /* The widest first. */
  childrenOf(parent) {
    if (!this.sortedChildren.has(parent)) {
      const children = [];
      for (let child = this.firstChild[parent]; child; child = this.nextSibling[child]) children.push(child);
      this.sortedChildren.set(parent, this.widestFirst(children));
    }
    return this.sortedChildren.get(parent);
  }

  widestFirst(frames) {
    return frames.sort((a, b) => this.widths[b] - this.widths[a]);
  }

  /* From the root down to the frame's parent. */
  ancestorsOf(frame) {
    const ancestors = [];
    for (; frame > 0; frame = this.parents[frame]) ancestors.push(this.parents[frame]);
    return ancestors.reverse();
  }

  /* The frames whose item passes the test, their share without counting any twice, and which frames lead to one. */
  find(test) {
    const frames = rowsWhere(this.items.length, (frame) => frame > 0 && this.widths[frame] && test(this.items[frame]));
    const isWithin = new Uint8Array(this.items.length), leadsTo = new Uint8Array(this.items.length);
    for (const frame of frames) isWithin[frame] = leadsTo[frame] = 1;
    for (let frame = 1; frame < isWithin.length; frame++) isWithin[frame] |= isWithin[this.parents[frame]];
    for (let frame = leadsTo.length - 1; frame > 0; frame--) leadsTo[this.parents[frame]] |= leadsTo[frame];
    const share = frames.reduce((sum, frame) => sum + (isWithin[this.parents[frame]] ? 0 : this.share(frame)), 0);
    return { frames: this.widestFirst(frames), share, leadsTo };
  }
}

/* A flame graph with its root at the top. Each frame is a button, and only the current one is a tab stop. Frames too
 * thin to draw share a hatched box; going to one of those zooms in until it shows. */
class FlameGraph {
  static ROW_PIXELS = 22;
  static MIN_WIDTH = 0.003;
  static MIN_LABELLED_WIDTH = 0.02;

  constructor(area, isComparison) {
    this.isComparison = isComparison;
    this.graph = area.querySelector(".flame");
    this.status = area.querySelector(".status");
    this.count = area.querySelector(".count");
    this.steps = area.querySelector(".steps");
    this.steps.append(button("", "Previous", () => this.step(-1)), button("", "Next", () => this.step(1)));
    this.graph.addEventListener("keydown", (event) => this.press(event));
    this.buttons = new Map(); // by frame
    this.wanted = null; // the frame to focus after the next zoom
  }

  async draw({ state, item, matches }) {
    this.tree ??= await FrameTree.load(this.isComparison);
    const zoomed = this.tree.widths[Number(state.zoom)] ? Number(state.zoom) : 0; // an address may hold anything
    if (zoomed !== this.zoomed) await this.zoom(zoomed);
    if (matches !== this.matches || item !== this.openItem) this.find(matches, item);
    for (const [frame, shown] of this.buttons) {
      shown.classList.toggle("match", Boolean(matches?.has(this.tree.items[frame])));
      markCurrent(shown, this.tree.items[frame] === item);
    }
    for (const { shown, frames } of this.hatches)
      shown.classList.toggle("match", frames.some((frame) => this.found?.leadsTo[frame]));
  }

  /* ---- Drawing ---- */

  async zoom(zoomed) {
    const ancestors = this.tree.ancestorsOf(zoomed);
    const boxes = ancestors.map((frame, depth) => ({ frame, depth, left: 0, width: 1, isOuter: true }));
    this.layOut({ frame: zoomed, depth: ancestors.length, left: 0, width: 1, isOuter: zoomed === 0 }, boxes);
    const frames = boxes.map((box) => box.frame).filter(Boolean);
    const items = frames.map((frame) => this.tree.items[frame]);
    await Promise.all([loadRows(items, "names", "role"), loadRows(frames, "frame_label_offset", "frame_is_inlined")]);

    const takesFocus = this.wanted !== null || this.graph.contains(document.activeElement);
    Object.assign(this, { zoomed, boxes, buttons: new Map(), hatches: [] });
    this.graph.replaceChildren();
    for (const box of boxes) this.place(box.thinFrames ? this.hatch(box.thinFrames) : this.frameButton(box), box);
    const depth = boxes.reduce((deepest, box) => Math.max(deepest, box.depth), 0);
    this.graph.style.height = `${(depth + 1) * FlameGraph.ROW_PIXELS}px`;
    this.makeCurrent(this.buttons.has(this.wanted) ? this.wanted : zoomed);
    this.wanted = null;
    this.graph.parentElement.scrollTop = (ancestors.length - 4) * FlameGraph.ROW_PIXELS;
    if (takesFocus) this.buttons.get(this.current).focus();
  }

  /* Adds the box, and those of the frames under it. */
  layOut(box, boxes) {
    boxes.push(box);
    const scale = box.width / this.tree.widths[box.frame];
    const thin = { thinFrames: [], depth: box.depth + 1, left: box.left, width: 0 };
    for (const frame of this.tree.childrenOf(box.frame)) {
      const width = scale * this.tree.widths[frame];
      if (width < FlameGraph.MIN_WIDTH) {
        thin.thinFrames.push(frame);
        thin.width += width;
      } else {
        this.layOut({ frame, depth: thin.depth, left: thin.left, width }, boxes);
        thin.left += width;
      }
    }
    if (thin.thinFrames.length) boxes.push(thin);
  }

  place(shown, { depth, left, width }) {
    shown.style.left = `${100 * left}%`;
    shown.style.width = `${100 * width}%`;
    shown.style.top = `${depth * FlameGraph.ROW_PIXELS}px`;
    shown.tabIndex = -1;
    this.graph.append(shown);
  }

  /* Left blank, they would pass for the parent's own weight. */
  hatch(frames) {
    const shown = button("thin", "", () => this.goTo(frames[0]));
    shown.title = `${counted(frames.length, "frame")} too thin to draw`;
    this.hatches.push({ shown, frames });
    return shown;
  }

  frameButton({ frame, width, isOuter }) {
    const label = width >= FlameGraph.MIN_LABELLED_WIDTH ? this.label(frame) : "";
    const shown = button("frame code", label, () => this.choose(frame));
    shown.classList.toggle("outer", Boolean(isOuter));
    shown.classList.toggle("inlined", this.isInlined(frame));
    shown.title = shown.ariaLabel = this.description(frame);
    if (!isOuter) this.paint(shown, frame);
    shown.addEventListener("focus", () => this.makeCurrent(frame));
    shown.addEventListener("mouseenter", () => (this.status.textContent = shown.title));
    this.buttons.set(frame, shown);
    return shown;
  }

  /* A function has the same warm colour wherever it appears. In a comparison, the colour tells how it changed. */
  paint(shown, frame) {
    if (this.isComparison) {
      const [now, before] = [this.tree.share(frame), this.tree.oldShare(frame)];
      shown.classList.add(now < before ? "cooler" : "hotter");
      shown.style.setProperty("--strength", formatShare(Math.sqrt(Math.abs(now - before) / Math.max(now, before))));
      return;
    }
    let hash = 0;
    for (const letter of namesOf(this.tree.items[frame]).brief) hash = (31 * hash + letter.charCodeAt(0)) % 9973;
    shown.style.setProperty("--hue", 8 + (hash % 40));
  }

  isInlined(frame) {
    return frame > 0 && column("frame_is_inlined").at(frame) === "1";
  }

  /* The name without the scopes that the frames above show. */
  label(frame) {
    if (frame === 0) return "all";
    const bytes = new TextEncoder().encode(namesOf(this.tree.items[frame]).brief);
    return new TextDecoder().decode(bytes.subarray(Number(column("frame_label_offset").at(frame))));
  }

  description(frame) {
    const [now, before] = [this.tree.share(frame), this.tree.oldShare(frame)];
    const figures = this.isComparison
      ? `${formatChange(now - before)}, from ${formatShare(before)} to ${formatShare(now)}`
      : `${formatShare(now)}, ${formatCount(column("frame_total").at(frame))}`;
    const name = frame === 0 ? "all" : namesOf(this.tree.items[frame]).brief;
    return `${figures}: ${name}${this.isInlined(frame) ? " (inlined)" : ""}`;
  }

  /* ---- Moving ---- */

  makeCurrent(frame) {
    if (this.buttons.has(this.current)) this.buttons.get(this.current).tabIndex = -1;
    this.current = frame;
    this.buttons.get(frame).tabIndex = 0;
    this.status.textContent = this.buttons.get(frame).title;
  }

  /* Zooms to the frame, and opens its function. */
  choose(frame) {
    const item = this.tree.items[frame];
    const isFunction = frame > 0 && Number(column("role").at(item)) !== ROLE.scope;
    go({ zoom: frame, ...(isFunction ? opening(item) : {}) });
  }

  /* Focuses the frame. If it is not drawn, first zooms to the widest view in which it has a label. */
  goTo(frame) {
    if (this.buttons.has(frame)) {
      this.buttons.get(frame).focus();
      return;
    }
    const widest = this.tree.widths[frame] / FlameGraph.MIN_LABELLED_WIDTH;
    const zoom = this.tree.ancestorsOf(frame).find((outer) => this.tree.widths[outer] <= widest) ?? frame;
    this.wanted = frame;
    if (this.zoomed === 0) go({ zoom });
    else amend({ zoom });
  }

  /* The sibling on that side, drawn or not; or else the next frame of the row. */
  beside(frame, direction) {
    const siblings = frame > 0 ? this.tree.childrenOf(this.tree.parents[frame]) : [];
    const { depth } = this.boxes.find((box) => box.frame === frame);
    const row = this.boxes.filter((box) => box.depth === depth && !box.thinFrames).map((box) => box.frame);
    return siblings[siblings.indexOf(frame) + direction] ?? row[row.indexOf(frame) + direction];
  }

  press(event) {
    const frame = this.current;
    const moves = {
      ArrowUp: () => this.tree.parents[frame],
      ArrowDown: () => this.tree.childrenOf(frame)[0],
      ArrowLeft: () => this.beside(frame, -1),
      ArrowRight: () => this.beside(frame, 1),
    };
    if (!Object.hasOwn(moves, event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.goTo(moves[event.key]() ?? frame);
  }

  /* ---- Searching ---- */

  /* Finds the frames that match the search, or without one, those of the open function. */
  find(matches, openItem) {
    const isSameSearch = matches && matches === this.matches;
    Object.assign(this, { matches, openItem });
    if (isSameSearch) return;
    const test = matches?.has ?? ((item) => item === openItem);
    this.found = matches || openItem !== null ? this.tree.find(test) : null;
    this.visited = -1; // the place among them that `step` has reached
    this.showFound();
  }

  showFound() {
    this.steps.hidden = !this.found?.frames.length;
    this.count.textContent = "Click or Enter zooms, arrows move, Esc goes back.";
    if (!this.found) return;
    const place = this.visited < 0 ? "" : `${formatCount(this.visited + 1)} of `;
    const which = this.matches ? "found" : "of the open function";
    const { frames, share } = this.found;
    this.count.textContent = `${place}${counted(frames.length, "frame")} ${which}, ${formatShare(share)} in all`;
  }

  /* Goes to the next or the previous of the frames found. */
  step(direction) {
    const count = this.found?.frames.length;
    if (!count) return;
    this.visited = (Math.max(this.visited + direction, -1) + count) % count;
    this.showFound();
    this.goTo(this.found.frames[this.visited]);
  }

  goToFirstMatch() {
    this.visited = -1;
    this.step(1);
  }
}
