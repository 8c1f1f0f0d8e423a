/* A flame graph with its root at the top. Each frame is a button, and only one of them is a tab stop. */
function addFrame(parent, name, total, isInlined = false) {
  const frame = { parent, name, total, isInlined, children: [], depth: parent ? parent.depth + 1 : 0 };
  parent?.children.push(frame);
  return frame;
}

/* `report.frames` has parents before children and the heaviest first. Parent 0 is the root. */
function stacksTree() {
  const frames = [addFrame(null, { full: "all" }, report.weight)];
  for (const { parent, name, total, inlined } of report.frames)
    frames.push(addFrame(frames[parent], report.names[name], total, inlined));
  return frames[0];
}

/* Finds the scopes "geo" and "Box<int>" in "int geo::Box<int>::area(geo::Unit)". A static function that has
 * none goes under its file. */
function scopesOf(name) {
  const [, file, text] = name.match(/^(?:([^<(]*?)(?:;|(?<!:):(?!:)))?(.*)$/s);
  const scopes = [];
  let start = 0;
  for (let at = 0, nesting = 0; at < text.length && !text.startsWith("operator", start); at++) {
    if (!nesting && text[at] === "(" && at > start) break;
    if ("<({".includes(text[at])) nesting++;
    if (">)}".includes(text[at]) && nesting) nesting--;
    if (nesting) continue;
    if (text[at] === " ") { // what came before was the result's type
      scopes.length = 0;
      start = at + 1;
    } else if (text.startsWith("::", at)) {
      scopes.push(text.slice(start, at));
      start = at + 2;
    }
  }
  const ownName = text.slice(start);
  return { scopes: scopes.length || !file ? scopes : [file], ownName };
}

/* Instrumentation has no stacks, so its functions are grouped by namespace and class. */
function scopesTree(functions) {
  const root = addFrame(null, { full: "all" }, report.weight);
  for (const { name, weight } of functions.filter((row) => Number(row.weight))) {
    const { scopes, ownName } = scopesOf(briefName(name));
    let parent = root;
    for (const scope of scopes) {
      parent.scopes ??= new Map();
      if (!parent.scopes.has(scope)) parent.scopes.set(scope, addFrame(parent, { full: scope }, 0n));
      parent = parent.scopes.get(scope);
      parent.total += BigInt(weight);
    }
    addFrame(parent, { ...name, brief: ownName }, weight);
  }
  return root;
}

class FlameGraph {
  static ROW_PIXELS = 22;
  static MIN_WIDTH = 0.002;

  constructor(area, status, root) {
    Object.assign(this, { area, status, root, buttons: new Map(), matches: () => false });
    area.addEventListener("keydown", (event) => this.press(event));
    this.zoom(root);
    this.describe(root);
  }

  zoom(frame) {
    this.zoomed = frame;
    this.deepest = 0;
    this.buttons.clear();
    this.area.replaceChildren();
    for (let outer = frame.parent; outer; outer = outer.parent) this.draw(outer, 0, 1);
    this.drawTree(frame, 0, 1);
    this.area.style.height = `${(this.deepest + 1) * FlameGraph.ROW_PIXELS}px`;
    this.makeCurrent(frame);
    this.highlight(this.matches);
  }

  drawTree(frame, left, width) {
    this.draw(frame, left, width);
    frame.children.sort((a, b) => Number(b.total) - Number(a.total));
    let thinWidth = 0;
    for (const child of frame.children) {
      const childWidth = shareOf(child.total, this.zoomed.total);
      if (childWidth < FlameGraph.MIN_WIDTH) {
        thinWidth += childWidth;
      } else {
        this.drawTree(child, left, childWidth);
        left += childWidth;
      }
    }
    if (thinWidth >= FlameGraph.MIN_WIDTH) this.drawThinFrames(frame.depth + 1, left, thinWidth);
  }

  /* Left blank, they would pass for the parent's own weight. */
  drawThinFrames(depth, left, width) {
    const hatch = element("div", "thin");
    hatch.title = "Frames too thin to draw";
    this.place(hatch, depth, left, width);
  }

  place(box, depth, left, width) {
    box.style.cssText = `left: ${100 * left}%; width: ${100 * width}%; top: ${depth * FlameGraph.ROW_PIXELS}px`;
    this.deepest = Math.max(this.deepest, depth);
    this.area.append(box);
  }

  draw(frame, left, width) {
    const button = element("button", "frame code", width > 0.02 ? briefName(frame.name) : "");
    button.classList.toggle("inlined", frame.isInlined);
    button.classList.toggle("outer", frame === this.root || frame.depth < this.zoomed.depth);
    button.tabIndex = -1;
    button.ariaLabel = button.title = this.label(frame);
    this.place(button, frame.depth, left, width);
    button.style.setProperty("--hue", FlameGraph.hue(frame.name.full));
    button.addEventListener("click", () => this.zoomAndFocus(frame));
    button.addEventListener("focus", () => this.describe(frame));
    button.addEventListener("mouseenter", () => this.describe(frame));
    this.buttons.set(frame, button);
  }

  /* A function has the same warm colour wherever it appears. */
  static hue(text) {
    let hash = 0;
    for (let i = 0; i < text.length; i++) hash = (31 * hash + text.charCodeAt(i)) % 9973;
    return 8 + (hash % 40);
  }

  label(frame) {
    const share = formatShare(shareOf(frame.total, this.root.total));
    return `${share}, ${formatCount(frame.total)}: ${frame.name.full}${frame.isInlined ? " (inlined)" : ""}`;
  }

  describe(frame) {
    this.status.textContent = this.label(frame);
  }

  makeCurrent(frame) {
    if (this.buttons.has(this.current)) this.buttons.get(this.current).tabIndex = -1;
    this.current = frame;
    this.buttons.get(frame).tabIndex = 0;
  }

  zoomAndFocus(frame) {
    this.zoom(frame);
    this.buttons.get(frame).focus();
  }

  press(event) {
    const frame = this.current;
    const row = [...this.buttons.keys()].filter((drawn) => drawn.depth === frame.depth);
    const moves = {
      ArrowUp: frame.parent,
      ArrowDown: frame.children.find((child) => this.buttons.has(child)),
      ArrowLeft: row[row.indexOf(frame) - 1],
      ArrowRight: row[row.indexOf(frame) + 1],
    };
    if (event.key === "Escape") this.zoomAndFocus(this.root);
    if (!(event.key in moves) || event.altKey) return;
    event.preventDefault();
    if (!moves[event.key]) return;
    this.makeCurrent(moves[event.key]);
    this.buttons.get(this.current).focus();
  }

  highlight(matches) {
    this.matches = matches;
    for (const [frame, button] of this.buttons)
      button.classList.toggle("match", frame !== this.root && matches(frame.name));
  }
}
