// Draws the graph as SVG. The spec's text only ever enters the page as text nodes.
function drawDiagram(graph, prefix, getPart) {
  const canvas = getPart("canvas");
  const LINE_HEIGHT = 16;
  const textContext = document.createElement("canvas").getContext("2d");
  const elementsByKey = new Map(); // the elements to highlight, by node id or edge key

  function appendElement(parent, tag, attributes = {}) {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    return parent.appendChild(node);
  }

  function measureLine(text, className, move) {
    textContext.font = `600 ${className === "title" ? 14 : 12}px ${getComputedStyle(canvas).fontFamily}`;
    return { text, className, move, width: textContext.measureText(text).width };
  }

  function measureLabel(lines, padX, padY) {
    const widest = lines.reduce((maximum, { width }) => Math.max(maximum, width), 0);
    return { lines, width: widest + 2 * padX, height: lines.length * LINE_HEIGHT + 2 * padY };
  }

  function drawLabel(group, { lines, x, y }, relatedElements) {
    lines.forEach(({ text, className, move }, row) => {
      const offset = (row - (lines.length - 1) / 2) * LINE_HEIGHT;
      const node = appendElement(group, "text", { class: className, x, y: y + offset });
      node.textContent = text;
      if (move) elementsByKey.set(move.join(), [node, ...relatedElements]);
    });
  }

  function buildOutline({ x, y, width, height }, kind) {
    const box = { x: x - width / 2, y: y - height / 2, width, height };
    if (kind !== "parked") return ["rect", { ...box, rx: ["terminal", "actions", "machine"].includes(kind) ? 2 : 9 }];
    const [sideWidth, sideHeight] = [width - 16, height - 16];
    return ["path", { d: `M${box.x + 8} ${box.y}h${sideWidth}l8 8v${sideHeight}l-8 8h${-sideWidth}l-8 -8v${-sideHeight}z` }];
  }

  const nodes = [["start", { width: 12, height: 12 }]];
  const edges = [["start", graph.initial, { cause: "loop", lines: [] }]];
  for (const { id, parent, title, details, kind, selfLoops } of graph.nodes) {
    const lines = title.map((text) => measureLine(text, "title"));
    lines.push(...details.map((text) => measureLine(text, "detail")));
    for (const [cause, labels] of selfLoops) {
      const sender = cause === "loop" ? "" : `${cause}: `;
      for (const [name, text] of labels) lines.push(measureLine(`↻ ${sender}${text}`, cause, [id, id, name]));
    }
    nodes.push([id, { kind, parent, ...measureLabel(lines, 14, 10) }]);
  }
  // dagre reserves no room for a cluster's title, so one member is made as wide as the title.
  const clusterTitles = new Map(graph.clusters.map(({ id, title }) => [id, measureLine(title, "title")]));
  const parents = new Map(graph.clusters.map(({ id, parent }) => [id, parent]));
  const widenedClusters = new Set();
  for (const [, node] of nodes) {
    for (let id = node.parent; id && !widenedClusters.has(id); id = parents.get(id)) {
      node.width = Math.max(node.width, clusterTitles.get(id).width);
      widenedClusters.add(id);
    }
  }
  for (const { tail, head, cause, labels } of graph.edges) {
    const verb = cause === "starts" ? "starts: " : "";
    const lines = labels.map(([name, text]) => measureLine(verb + text, cause, [tail, head, verb + name]));
    edges.push([tail, head, { cause, labelpos: "c", ...measureLabel(lines, 4, 2) }]);
  }
  for (const [tail, head] of graph.layoutEdges) edges.push([tail, head, {}]);
  const layout = computeLayout(nodes, graph.clusters, edges);
  const routes = computeRoutes(layout, nodes.map(([id]) => id));

  canvas.replaceChildren();
  const svg = appendElement(canvas, "svg");
  for (const cause of new Set(routes.map(({ edge }) => edge.cause))) {
    const marker = appendElement(svg, "marker", {
      id: `${prefix}tip-${cause}`, class: cause, orient: "auto", markerUnits: "userSpaceOnUse",
      markerWidth: 11, markerHeight: 10, refX: 10, refY: 5,
    });
    if (cause === "stop") appendElement(marker, "circle", { cx: 6, cy: 5, r: 4.5 });
    else appendElement(marker, "path", { d: "M0 0L11 5L0 10z" });
  }
  for (const { id } of graph.clusters) {
    const [box, title] = [layout.node(id), clusterTitles.get(id)];
    const group = appendElement(svg, "g", { class: "cluster" });
    appendElement(group, ...buildOutline(box));
    drawLabel(group, { lines: [title], ...findTitlePosition(box, title.width, routes) }, []);
  }
  const [lines, labels] = [appendElement(svg, "g"), appendElement(svg, "g")];
  for (const { edge, curves } of routes) {
    const group = appendElement(lines, "g", { class: `arrow ${edge.cause}` });
    const d = formatPath(curves);
    appendElement(group, "path", { class: "halo", d });
    appendElement(group, "path", { class: "line", d, "marker-end": `url(#${prefix}tip-${edge.cause})` });
    if (!edge.lines.length) continue;
    const label = appendElement(labels, "g", { class: "label" });
    appendElement(label, ...buildOutline(edge));
    drawLabel(label, edge, [group]);
  }
  const start = layout.node("start");
  appendElement(svg, "circle", { class: "start", cx: start.x, cy: start.y, r: 6 });
  for (const { id, kind, link } of graph.nodes) {
    const node = layout.node(id);
    const group = appendElement(svg, link ? "a" : "g", { class: `box ${kind}`, ...(link && { href: link }) });
    appendElement(group, ...buildOutline(node, kind)).classList.add("halo");
    appendElement(group, ...buildOutline(node, kind)).classList.add("shape");
    if (kind === "terminal") {
      const inner = { ...node, width: node.width - 6, height: node.height - 6 };
      appendElement(group, ...buildOutline(inner, kind)).classList.add("shape");
    }
    drawLabel(group, node, []);
    elementsByKey.set(id, [group]);
  }

  const revealBox = startViewport(svg, layout.graph(), layout.node(graph.initial), getPart);

  // Highlights the path of `frames` faintly, and `frame` strongly.
  function highlightRun(frames, frame) {
    const getFrameElements = ({ status, moves }) =>
      [status, ...moves.map(String)].flatMap((key) => elementsByKey.get(key) ?? []);
    for (const node of svg.querySelectorAll(".path")) node.classList.remove("path", "current");
    for (const node of frames.flatMap(getFrameElements)) node.classList.add("path");
    svg.classList.toggle("playing", Boolean(frame));
    if (!frame) return;
    for (const node of getFrameElements(frame)) node.classList.add("current");
    revealBox(layout.node(frame.status));
  }
  return highlightRun;
}
