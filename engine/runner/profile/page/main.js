// Turns the profile's lists into a tree, and ties the views to one selection.

const ancestry = (node) => (node.parent ? [...ancestry(node.parent), node] : []);
const descendants = (node) => node.children.flatMap((child) => [child, ...descendants(child)]);

function makeTree(profile) {
  const parts = () => ({ children: [], links: [], above: [], incoming: [], outgoing: [], fusedNodes: [] });
  const root = { ...parts(), open: true };
  const named = new Map();
  const slowest = greatest(profile.nodes.map((node) => node.own_time_us)) || 1;
  const nodes = profile.nodes.map((source, number) => {
    const parent = named.get(source.parent) ?? root;
    const label = parent === root ? source.id : source.id.slice(parent.id.length).replace(/^\//, "");
    const node = { ...source, ...parts(), parent, label, fields: profile.fields[number], colours: heatColours(source.own_time_us / slowest) };
    parent.children.push(node);
    named.set(node.id, node);
    return node;
  });
  for (const node of nodes) (node.fusedInto = named.get(node.fused_into))?.fusedNodes.push(node);
  for (const { from, to, reason } of profile.edges) addEdge({ from: named.get(from), to: named.get(to), reason });
  const hottest = greatest(profile.groups.map((group) => group.own_time_us).concat(slowest));
  const groups = profile.groups.map((source) => {
    const members = source.nodes.map((id) => named.get(id));
    const { children, fusedNodes, enabled } = members[0];
    const group = { ...source, ...parts(), members, children, fusedNodes, enabled, fields: [], colours: heatColours(source.own_time_us / hottest) };
    for (const member of members) member.group = group;
    return group;
  });
  for (const group of groups) group.fusedNodes = [...new Set(group.fusedNodes.map((fused) => fused.group ?? fused))];
  return { root, nodes, groups };
}

// An edge can leave a `for`. It is drawn between the two nodes of one list that hold its ends.
function addEdge(edge) {
  edge.from.outgoing.push(edge);
  edge.to.incoming.push(edge);
  const [starts, ends] = [ancestry(edge.from), ancestry(edge.to)];
  const depth = starts.findIndex((node, k) => node !== ends[k]);
  const [from, to] = [starts[depth], ends[depth]];
  if (!from || !to) return;
  to.linkFrom ??= new Map();
  if (!to.linkFrom.has(from)) {
    to.linkFrom.set(from, { from, to, reasons: new Set(), critical: from.critical && to.critical });
    to.parent.links.push(to.linkFrom.get(from));
    to.above.push(from);
  }
  to.linkFrom.get(from).reasons.add(edge.reason);
}

function start(profile) {
  const { root, nodes, groups } = makeTree(profile);
  // The graph and the timeline show a group's slowest pass.
  const drawn = (node) => node.members?.reduce((a, b) => (b.time_us > a.time_us ? b : a)) ?? node;
  const select = (node) => {
    for (const view of [graph, timeline]) view.select(drawn(node));
    ranking.select(node);
    showDetails(node, visit);
  };
  const visit = (node) => {
    graph.reveal(drawn(node));
    select(node);
  };
  showTotals(profile);
  document.querySelector(".ramp").style.background = `linear-gradient(90deg, ${[0, 1, 2, 3].map((k) => heatColours(k / 3).fill)})`;
  const spans = profile.timeline.map(([number, start, length, lane]) => ({ node: nodes[number], start, length, lane }));
  const timeline = new TimelineView(spans, visit);
  const ranking = new RankingView(nodes, groups, profile.work_us, visit);
  const graph = new GraphView(root, select);
  if (nodes.length > 0) select(ranking.grouped[0]);
  addEventListener("resize", () => {
    timeline.draw();
    if (graph.fits) graph.fit();
  });
  matchMedia("(prefers-color-scheme: dark)").onchange = () => timeline.draw();
}

start(JSON.parse(byId("data").textContent));
