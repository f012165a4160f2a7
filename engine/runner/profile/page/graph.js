// The drawing of the graph. A node that holds others is either open, as a frame, or closed, as one box.

class GraphView {
  constructor(root, choose) {
    Object.assign(this, { root, choose, pane: byId("graph"), view: { x: 0, y: 0, scale: 1 } });
    makeMovable(this.pane, (dx, dy) => this.look({ x: this.view.x + dx, y: this.view.y + dy }), (...where) => this.zoom(...where));
    const zoomAtCentre = (factor) => this.zoom(factor, this.pane.clientWidth / 2, this.pane.clientHeight / 2);
    byId("zoom-in").onclick = () => zoomAtCentre(1.5);
    byId("zoom-out").onclick = () => zoomAtCentre(1 / 1.5);
    byId("fit").onclick = () => this.fit();
    byId("open-all").onclick = () => this.openUpTo(Infinity);
    byId("close-all").onclick = () => this.openUpTo(0);
    byId("open-all").hidden = byId("close-all").hidden = root.children.every((node) => node.children.length === 0);
    this.openUpTo(80);
  }

  // Opens one level after another, while no more than `most` nodes show or there is little else to see.
  openUpTo(most) {
    let shown = this.root.children.length;
    for (let level = this.root.children; level.length > 0; ) {
      const inner = level.flatMap((node) => node.children);
      const opens = shown + inner.length <= most || (most > 0 && shown < 4);
      for (const node of level) node.open = opens && node.children.length > 0;
      shown = opens ? shown + inner.length : Infinity;
      level = inner;
    }
    this.draw();
    this.fit();
  }

  draw() {
    layOut(this.root);
    const boxes = (holder) => holder.children.flatMap((node) => (node.open ? boxes(node) : [node]));
    this.slowest = greatest(boxes(this.root).map((node) => node.time_us)) || 1;
    byId("drawing").replaceChildren(this.drawInside(this.root));
    this.mark();
  }

  drawInside(holder) {
    const edges = holder.links.map((link) => {
      const kind = classes({ edge: true, critical: link.critical, crowded: holder.crowded && !link.critical });
      return (link.element = svg("path", { class: kind, d: routeOf(link) }, svg("title", {}, [...link.reasons].join("\n"))));
    });
    const [over, under] = [true, false].map((wanted) => edges.filter((_, k) => holder.links[k].critical === wanted));
    return svg("g", {}, under, holder.children.map((node) => this.drawNode(node)), over);
  }

  drawNode(node) {
    const why = whyUntimed(node);
    const { fill, ink } = heatColours(node.time_us / this.slowest);
    const holds = node.children.length > 0;
    const calls = node.calls > 0 && node.calls !== 1 ? ` ×${count(node.calls)}` : "";
    const timing = why === "fused" ? `fused into ${node.fusedInto.label}` : why || `${duration(node.time_us)} · ${percent(node.share)}${calls}`;
    const room = node.width - (holds ? 38 : 18);
    const about = node.fusedNodes.length > 0 ? ` +${node.fusedNodes.length} fused` : ` ${node.kind}`;
    const kind = node.label.length + about.length > 21 ? "" : about;
    node.element = svg(
      "g",
      { class: classes({ node: true, open: node.open, plain: node.open || why, idle: node.calls === 0, critical: node.critical }) },
      svg("title", {}, `${node.id}\n${node.kind}: ${node.detail}`),
      svg("rect", { width: node.width, height: node.height, rx: 6, fill }),
      svg("text", { x: 9, y: 17, fill: ink }, svg("tspan", { class: "name" }, shortened(node.label, room, "600 12.5px")), svg("tspan", { opacity: 0.75, dx: 2 }, kind)),
      svg("text", { x: 9, y: 33, fill: ink }, shortened(timing, node.width - 16, "11px")),
      holds && svg("text", { class: "toggle", x: node.width - 20, y: 19, fill: ink }, node.open ? "⊟" : "⊞"),
    );
    node.element.onclick = (event) => {
      if (holds && (!node.open || event.target.matches(".toggle"))) this.toggle(node);
      this.choose(node);
    };
    return svg("g", { transform: `translate(${node.x} ${node.y})` }, node.element, node.open && this.drawInside(node));
  }

  placeOf(node) {
    const outer = node.parent === this.root ? { x: 0, y: 0 } : this.placeOf(node.parent);
    return { x: outer.x + node.x, y: outer.y + node.y };
  }

  // The node's corner stays where it is on the screen.
  toggle(node) {
    const before = this.placeOf(node);
    node.open = !node.open;
    this.draw();
    const [after, { x, y, scale }] = [this.placeOf(node), this.view];
    this.look({ x: x + (before.x - after.x) * scale, y: y + (before.y - after.y) * scale });
  }

  select(node) {
    this.chosen = node;
    this.mark();
  }

  mark() {
    for (const element of this.pane.querySelectorAll(".chosen")) element.classList.remove("chosen");
    this.chosen?.element?.classList.add("chosen");
    for (const link of this.chosen?.parent.links ?? []) {
      if (link.from === this.chosen || link.to === this.chosen) link.element?.classList.add("chosen");
    }
  }

  // Opens what holds the node, and brings it into view at a size that can be read.
  reveal(node) {
    const closed = ancestry(node).filter((holder) => holder !== node && !holder.open);
    for (const holder of closed) holder.open = true;
    if (closed.length > 0) this.draw();
    const [{ x, y }, { clientWidth, clientHeight }, view] = [this.placeOf(node), this.pane, this.view];
    const [left, top] = [view.x + x * view.scale, view.y + y * view.scale];
    const shows = left >= 0 && top >= 0 && left + BOX.width * view.scale <= clientWidth && top + BOX.height * view.scale <= clientHeight;
    if (shows && view.scale >= 0.55) return;
    const scale = Math.max(view.scale, 0.9);
    this.look({ scale, x: clientWidth / 2 - (x + BOX.width / 2) * scale, y: clientHeight / 2 - (y + BOX.height / 2) * scale });
  }

  fit() {
    const [{ width, height }, { clientWidth, clientHeight }] = [this.root, this.pane];
    const scale = Math.min(1.25, clientWidth / width, clientHeight / height);
    this.look({ scale, x: (clientWidth - width * scale) / 2, y: (clientHeight - height * scale) / 2 });
    this.fits = true;
  }

  zoom(factor, aroundX, aroundY) {
    const { x, y, scale } = this.view;
    const growth = Math.max(0.01, Math.min(3, scale * factor)) / scale;
    this.look({ scale: scale * growth, x: aroundX - (aroundX - x) * growth, y: aroundY - (aroundY - y) * growth });
  }

  look(change) {
    const { x, y, scale } = Object.assign(this.view, change);
    byId("drawing").setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    this.fits = false;
  }
}
