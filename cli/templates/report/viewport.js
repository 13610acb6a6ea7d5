// Zooms and pans `svg`, which holds a drawing of `size` and opens on `firstBox`.
// Returns a function that brings a box into view.
function startViewport(svg, size, firstBox, getPart) {
  const [MIN_SCALE, MAX_SCALE, ZOOM_FACTOR] = [0.25, 3, 1.25];
  const MIN_READABLE_SCALE = 0.55; // a drawing that fits only below this scale opens cropped
  const canvas = getPart("canvas");
  const clampValue = (value, min, max) => Math.min(Math.max(value, min), max);
  const getFitScale = () => Math.min(1.15, canvas.clientWidth / size.width, canvas.clientHeight / size.height);
  const overflowsVertically = () => size.height * view.scale > canvas.clientHeight + 1;
  // The point of the drawing that is at the centre of the canvas, and the scale.
  const view = { x: size.width / 2, y: size.height / 2, scale: getFitScale() < MIN_READABLE_SCALE ? 0.8 : getFitScale() };

  function updateView(changes) {
    const { x, y, scale } = { ...view, ...changes };
    Object.assign(view, { x: clampValue(x, 0, size.width), y: clampValue(y, 0, size.height), scale });
    const [width, height] = [canvas.clientWidth / scale, canvas.clientHeight / scale];
    svg.setAttribute("viewBox", [view.x - width / 2, view.y - height / 2, width, height].join(" "));
    // A vertical swipe scrolls the page, unless the drawing needs it.
    svg.style.touchAction = overflowsVertically() ? "pinch-zoom" : "pan-y pinch-zoom";
    getPart("smaller").ariaDisabled = scale <= Math.min(MIN_SCALE, getFitScale());
    getPart("larger").ariaDisabled = scale >= MAX_SCALE;
  }

  const panView = (dx, dy) => updateView({ x: view.x + dx / view.scale, y: view.y + dy / view.scale });

  // The point that is `dx` and `dy` pixels from the centre of the canvas does not move.
  function zoomView(factor, dx = 0, dy = 0) {
    const scale = clampValue(view.scale * factor, Math.min(MIN_SCALE, getFitScale()), MAX_SCALE);
    const shift = 1 / view.scale - 1 / scale;
    updateView({ x: view.x + dx * shift, y: view.y + dy * shift, scale });
  }

  // Returns `centre`, moved as far as needed for the canvas to show no more margin than it must.
  function limitCentre(centre, canvasLength, drawingLength) {
    const half = Math.min(canvasLength / view.scale, drawingLength) / 2;
    return clampValue(centre, half, drawingLength - half);
  }

  function centreBox({ x, y }) {
    updateView({ x: limitCentre(x, canvas.clientWidth, size.width), y: limitCentre(y, canvas.clientHeight, size.height) });
  }

  getPart("smaller").onclick = () => zoomView(1 / ZOOM_FACTOR);
  getPart("larger").onclick = () => zoomView(ZOOM_FACTOR);
  getPart("fit").onclick = () => updateView({ x: size.width / 2, y: size.height / 2, scale: getFitScale() });
  svg.onwheel = (event) => {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    // A pinch on a touchpad arrives as a wheel event with `ctrlKey`.
    if (event.ctrlKey || event.metaKey) {
      const factor = Math.exp(-clampValue(event.deltaY, -25, 25) / 100);
      zoomView(factor, event.clientX - left - width / 2, event.clientY - top - height / 2);
      return event.preventDefault();
    }
    // At the edge of the drawing, the wheel scrolls the page.
    const x = limitCentre(view.x + event.deltaX / view.scale, width, size.width);
    const y = limitCentre(view.y + event.deltaY / view.scale, height, size.height);
    const moves = [(x - view.x) * event.deltaX > 1, overflowsVertically() && (y - view.y) * event.deltaY > 1];
    if (!moves.includes(true)) return;
    updateView({ ...(moves[0] && { x }), ...(moves[1] && { y }) });
    event.preventDefault();
  };

  let pointer = null; // the last event of the drag
  svg.onpointerdown = (event) => {
    if (event.button !== 0 || !event.isPrimary || event.target.closest("a")) return;
    svg.setPointerCapture(event.pointerId);
    pointer = event;
  };
  svg.onpointermove = (event) => {
    if (pointer?.pointerId !== event.pointerId) return;
    panView(pointer.clientX - event.clientX, pointer.clientY - event.clientY);
    pointer = event;
  };
  svg.onpointerup = svg.onpointercancel = () => (pointer = null);
  canvas.onkeydown = (event) => {
    const offset = { ArrowLeft: [-60, 0], ArrowRight: [60, 0], ArrowUp: [0, -60], ArrowDown: [0, 60] }[event.key];
    if (!offset || !event.shiftKey) return;
    panView(...offset);
    event.preventDefault();
  };
  new ResizeObserver(() => updateView({})).observe(canvas);
  centreBox(firstBox);

  return function revealBox({ x, y, width, height }) {
    const isVisible = (2 * Math.abs(x - view.x) + width) * view.scale <= canvas.clientWidth
      && (2 * Math.abs(y - view.y) + height) * view.scale <= canvas.clientHeight;
    if (!isVisible) centreBox({ x, y });
  };
}
