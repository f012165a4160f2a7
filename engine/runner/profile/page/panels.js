// The totals, the list of nodes by time, and all that is known of one node.

const MOST_ENTRIES = 200;

const terms = (pairs, attributes = {}) =>
  html("dl", attributes, pairs.filter(Boolean).flatMap(([term, value]) => [html("dt", {}, term), html("dd", {}, value)]));

function showTotals(profile) {
  const { measuring } = profile;
  const params = Object.entries(profile.params).map(([name, value]) => `${name}=${value}`).join(" ");
  const launches = profile.launches === 1 ? "one launch" : `${profile.launches_differ ? "mean" : "median"} of ${profile.launches} launches`;
  document.title = `${profile.name} · hotgraph profile`;
  byId("title").textContent = profile.name;
  byId("setting").textContent = byId("setting").title = [profile.device, launches, params].filter(Boolean).join(" · ");
  const added = measuring.launch_us / profile.launch_us - 1;
  const totals = [
    ["Launch", duration(profile.launch_us), "A plain launch and the wait for it, by the host's clock"],
    ["Critical path", duration(profile.critical_path.time_us), "The chain of edges whose nodes take longest"],
    ["All nodes", duration(profile.work_us), "The sum of the nodes' times"],
    ["Measuring adds", `${Math.round(100 * added)}%`,
      `${count(measuring.timestamps)} timestamps of ${duration(measuring.timestamp_us)}, left out of the nodes' times`],
  ];
  byId("totals").append(...totals.map(([term, value, title]) => html("div", { title }, html("dt", {}, term), html("dd", {}, value))));
  byId("timeline-note").textContent =
    `${profile.timeline_is_cut ? "The beginning of the" : "The"} last launch, with gaps where timestamps were taken. Scroll to zoom, drag to move.`;
}

// A node that holds others is listed with its own time alone, so that the shares add up.
class RankingView {
  constructor(nodes, work, choose) {
    Object.assign(this, { work: work || 1, choose });
    this.nodes = nodes.toSorted((a, b) => b.own_time_us - a.own_time_us);
    byId("filter").oninput = () => this.draw();
    this.draw();
  }

  draw() {
    const wanted = byId("filter").value.toLowerCase();
    const found = this.nodes.filter((node) =>
      wanted ? `${node.id} ${node.detail}`.toLowerCase().includes(wanted) : node.children.length === 0 || node.own_time_us > 0);
    this.entries = new Map(found.slice(0, MOST_ENTRIES).map((node) => [node, this.entry(node)]));
    const rest = found.length === 0 ? "No node." : found.length > MOST_ENTRIES ? `And ${count(found.length - MOST_ENTRIES)} more: find them by name.` : "";
    byId("ranking").replaceChildren(...this.entries.values(), html("p", { class: "faint" }, rest));
    this.select(this.chosen);
  }

  entry(node) {
    const why = whyUntimed(node);
    const bar = `width: ${(100 * node.own_time_us) / (this.nodes[0].own_time_us || 1)}%; background: ${node.colours.fill}`;
    const scope = node.children.length > 0 ? " itself" : node.fusedNodes.length > 0 && ` +${node.fusedNodes.length} fused`;
    const entry = html(
      "button", { class: classes({ entry: true, critical: node.critical }), title: node.id },
      html("span", { class: "name" }, node.id, html("span", { class: "faint" }, scope)),
      html("i", { style: bar }),
      why ? html("span", { class: "faint", style: "grid-column: span 2" }, why)
        : [html("span", {}, duration(node.own_time_us)), html("span", { class: "faint" }, percent(node.own_time_us / this.work))],
    );
    entry.onclick = () => this.choose(node);
    return entry;
  }

  select(node) {
    this.entries.get(this.chosen)?.classList.remove("chosen");
    this.chosen = node;
    this.entries.get(node)?.classList.add("chosen");
  }
}

function showDetails(node, choose) {
  const link = (other) => Object.assign(html("button", {}, other.id), { onclick: () => choose(other) });
  const section = (title, pairs, attributes) => (pairs.length > 0 ? [html("h3", {}, title), terms(pairs, attributes)] : []);
  const why = whyUntimed(node);
  const timing = [
    !why && ["a launch", `${duration(node.time_us)}, ${percent(node.share)} of all nodes`],
    !why && node.max_us > node.min_us && ["range", `${duration(node.min_us)} to ${duration(node.max_us)}`],
    ["calls", `${count(node.calls)}${why || node.calls === 1 ? "" : `, ${duration(node.time_us / node.calls)} each`}`],
    node.children.length > 0 && node.own_time_us > 0 && ["its own", `${duration(node.own_time_us)} to decide and steer`],
    node.fusedInto && ["fused into", link(node.fusedInto)],
    node.fusedNodes.length > 0 && ["also covers", node.fusedNodes.flatMap((fused, k) => [k > 0 && ", ", link(fused)])],
  ];
  byId("details").replaceChildren(
    html("h2", {}, node.id),
    html("p", { class: "faint" }, [node.kind, why, node.critical && "on the critical path"].filter(Boolean).join(" · ")),
    ...section("Time", timing),
    ...section("Fields", node.fields, { class: "code" }),
    ...section("Waits for", node.incoming.map((edge) => [link(edge.from), edge.reason])),
    ...section("Holds up", node.outgoing.map((edge) => [link(edge.to), edge.reason])),
  );
}
