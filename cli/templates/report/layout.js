// Places nodes and edges with dagre. Its result depends on their order, so a small graph is tried
// in several orders, the same ones each time, and the one with the fewest crossings is kept,
// or among equals the one with the shortest edges.
function computeLayout(nodes, clusters, edges) {
  const attemptCount = edges.length <= 40 ? 16 : 1;
  let seed = 1;
  const nextRandom = () => (seed = (seed * 48271) % 2147483647);
  const shuffleItems = (items) =>
    items.map((item) => [nextRandom(), item]).sort(([a], [b]) => a - b).map(([, item]) => item);

  function runDagre(order) {
    // dagre breaks cycles by walking from the first node, which must stay the start.
    const [start, ...others] = nodes;
    const layout = new dagre.graphlib.Graph({ multigraph: true, compound: clusters.length > 0 });
    layout.setGraph({ nodesep: 26, edgesep: 16, ranksep: 56, marginx: 16, marginy: 16 });
    for (const [id, node] of [start, ...order(others)]) layout.setNode(id, { ...node });
    for (const { id } of clusters) layout.setNode(id, {});
    for (const { id, parent } of [...clusters, ...others.map(([id, node]) => ({ id, ...node }))]) {
      if (parent) layout.setParent(id, parent);
    }
    for (const [tail, head, edge] of order(edges)) layout.setEdge(tail, head, { ...edge }, edge.cause);
    dagre.layout(layout);
    return layout;
  }

  function segmentsIntersect([a, b], [c, d]) {
    const crossProduct = (p, q, r) => (q.x - p.x) * (r.y - p.y) - (q.y - p.y) * (r.x - p.x);
    return crossProduct(a, b, c) * crossProduct(a, b, d) < -1
      && crossProduct(c, d, a) * crossProduct(c, d, b) < -1;
  }

  function scoreLayout(layout) {
    const lines = layout.edges().filter((key) => layout.edge(key).cause).flatMap((key) => {
      const points = listWaypoints(layout, key);
      return points.slice(1).map((to, index) => [points[index], to]);
    });
    const crossingCount = lines.flatMap((a) => lines.filter((b) => segmentsIntersect(a, b))).length;
    const length = lines.reduce((sum, [a, b]) => sum + Math.hypot(a.x - b.x, a.y - b.y), 0);
    return crossingCount * 1e6 + length;
  }

  let best = runDagre((items) => items);
  let bestScore = attemptCount > 1 ? scoreLayout(best) : 0;
  for (let n = 1; n < attemptCount; n++) {
    const layout = runDagre(shuffleItems);
    const score = scoreLayout(layout);
    if (score < bestScore) [best, bestScore] = [layout, score];
  }
  return best;
}
