// Turns dagre's waypoints into curves that pass behind no node and no label.
//
// dagre puts nodes, labels and waypoints side by side in horizontal ranks. An edge that is vertical
// inside each rank, and bends only in the gaps between ranks, therefore hits nothing. A wider bend
// is taken where it hits nothing either.

// Returns the centre of the tail, the edge's point in each rank between, and the centre of the head.
function listWaypoints(layout, key) {
  return [layout.node(key.v), ...layout.edge(key).points.slice(1, -1), layout.node(key.w)];
}

// Returns each visible edge with its curves. A curve is a pair of points, with a vertical tangent at both.
function computeRoutes(layout, nodeIds) {
  const TIP_LENGTH = 9; // the straight part under an arrowhead
  const keys = layout.edges().filter((key) => layout.edge(key).cause);
  const labels = keys.map((key) => layout.edge(key)).filter(({ lines }) => lines.length);
  const getRank = ({ y }) => Math.round(y);
  const boxesByRank = Map.groupBy([...nodeIds.map((id) => layout.node(id)), ...labels], getRank);
  const rankHeights = new Map(
    boxesByRank.entries().map(([rank, boxes]) => [rank, Math.max(...boxes.map(({ height }) => height))]),
  );

  const routes = keys.map((key) => {
    const [edge, waypoints] = [layout.edge(key), listWaypoints(layout, key)];
    const stops = waypoints.map((point) => {
      const isLabel = edge.lines.length && getRank(point) === getRank(edge);
      const box = isLabel ? edge : point;
      return { x: box.x, y: box.y, height: box.height ?? 0, box };
    });
    return { edge, stops };
  });

  // The ends on each side of a node are spread over it, in the order of their next waypoints.
  const ends = routes.flatMap(({ stops }) => [[stops[0], stops[1]], [stops.at(-1), stops.at(-2)]]);
  for (const nodeEnds of Map.groupBy(ends, ([end]) => end.box).values()) {
    for (const side of Map.groupBy(nodeEnds, ([end, next]) => next.y > end.y).values()) {
      side.sort(([, a], [, b]) => a.x - b.x).forEach(([end], index) => {
        end.x += Math.max(end.box.width - 16, 0) * ((index + 0.5) / side.length - 0.5);
      });
    }
  }

  function buildCurves(from, to, isLast) {
    const direction = Math.sign(to.y - from.y);
    const getBorder = ({ x, y }, height, sign) => ({ x, y: y + (sign * direction * height) / 2 });
    const tipHeight = isLast ? 2 * TIP_LENGTH : 0;
    const [start, end] = [getBorder(from, from.height, 1), getBorder(to, to.height, -1)];
    const starts = [start, getBorder(from, rankHeights.get(getRank(from)) ?? 0, 1)];
    const ends = [to.height, rankHeights.get(getRank(to)) ?? 0].map((height) => getBorder(to, height + tipHeight, -1));
    const obstacles = [from, to].flatMap((stop) => boxesByRank.get(getRank(stop))?.filter((box) => box !== stop.box) ?? []);
    const bends = starts.flatMap((a) => ends.map((b) => [a, b]));
    const bend = bends.find((curve) => !obstacles.some((box) => intersectsBox(curve, box))) ?? bends.at(-1);
    return [[start, bend[0]], bend, [bend[1], end]];
  }

  return routes.map(({ edge, stops }) => ({
    edge,
    curves: stops.slice(1).flatMap((to, index) => buildCurves(stops[index], to, to === stops.at(-1))),
  }));
}

// Whether a curve comes within 2 px of a box. A curve is monotonic, so each short piece lies
// within the bounding box of its ends.
function intersectsBox([a, b], { x, y, width, height }) {
  const PIECE_COUNT = 24;
  const overlapsBox = (p, q) =>
    Math.abs((p.x + q.x) / 2 - x) < (Math.abs(p.x - q.x) + width) / 2 + 2
    && Math.abs((p.y + q.y) / 2 - y) < (Math.abs(p.y - q.y) + height) / 2 + 2;
  const getPoint = (t) => ({
    x: a.x + (b.x - a.x) * t * t * (3 - 2 * t),
    y: a.y + (b.y - a.y) * t * (1.5 - 1.5 * t + t * t),
  });
  if (!overlapsBox(a, b)) return false;
  const points = Array.from({ length: PIECE_COUNT + 1 }, (_, index) => getPoint(index / PIECE_COUNT));
  return points.slice(1).some((point, index) => overlapsBox(points[index], point));
}

function formatPath(curves) {
  const commands = curves.filter(([a, b]) => a.x !== b.x || a.y !== b.y).map(([a, b], index) => {
    const middle = (a.y + b.y) / 2;
    const curve = a.x === b.x ? `V${b.y}` : `C${a.x} ${middle} ${b.x} ${middle} ${b.x} ${b.y}`;
    return `${index ? "L" : "M"}${a.x} ${a.y}${curve}`;
  });
  return commands.join("");
}

// Returns the centre for a cluster's title: the leftmost position along its top that no edge crosses.
function findTitlePosition(cluster, width, routes) {
  const [left, y] = [cluster.x - (cluster.width - width) / 2 + 8, cluster.y - cluster.height / 2 + 13];
  const strip = { x: cluster.x, y, width: cluster.width, height: 12 };
  const curves = routes.flatMap((route) => route.curves).filter((curve) => intersectsBox(curve, strip));
  for (let x = left; x <= 2 * cluster.x - left; x += 6) {
    if (!curves.some((curve) => intersectsBox(curve, { ...strip, x, width }))) return { x, y };
  }
  return { x: left, y };
}
