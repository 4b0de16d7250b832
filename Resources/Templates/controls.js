// What the mouse, fingers and keys do in the viewer.

const WHEEL_STEP_PX = 50, SWIPE_STEP_PX = 14, CLICK_PX = 4, ZOOM_STEP = 1.25, LEAST_FIELD_MM = 10;
// A cycle outside these limits is a converter's placeholder.
const CYCLE_LIMITS_MS = [300, 3000], USUAL_CYCLE_MS = 1000;

const centred = (field, point) => moved(field, middleOf(field).map((middle, axis) => point[axis] - middle));
const holds = (field, point) => field.every(([least, most], axis) => least <= point[axis] && point[axis] <= most);

function goToSlice(plane, index) {
  change({ point: state.point.with(plane.across, clamp(index, ...slicesAlong(plane.across))) });
}

// Undoes whatever would keep the place from being seen.
function goToPlace(address, changes) {
  const place = JSON.parse(address), inOrder = (numbers) => data.order.map((axis) => numbers[axis]);
  const point = inOrder(place.point), spot = point.map((index) => [index, index]);
  const scene = data.scenes.findIndex(({ phase, scan }) => phase === place.phase && scan === place.scan);
  const kept = state.field === whole ? whole : centred(state.field, point);
  const field = place.reach_mm ? widened(spot, place.reach_mm + ZOOM_MARGIN_MM) : kept;
  if (legends.has(place.structure)) legends.get(place.structure).control.checked = true;
  change({
    scene, point, field, image: place.image, shift: inOrder(place.shift), plane: 0, sample: 0,
    contours: true, cross: Boolean(place.structure || place.mark), needs: "", ...changes,
  });
}

function zoomBy(factor, about = middleOf(state.field)) {
  const field = state.field.map((ends, axis) => ends.map((end) => about[axis] + (end - about[axis]) / factor));
  const widthMm = (own) => Math.max(...own.map(([least, most], axis) => (most - least) * data.spacing[axis]));
  if (factor < 1 || widthMm(field) >= LEAST_FIELD_MM) change({ field: widthMm(field) > widthMm(whole) ? whole : field });
}

// The zoomed picture may have left the point behind in the direction that the new plane shows.
function goToPlane(plane) {
  change({ plane, field: holds(state.field, state.point) ? state.field : centred(state.field, state.point) });
}

function play() {
  change({ scene: movie, playing: !state.playing });
  const { frames } = data.scenes[movie], statedMs = Number(curve?.dataset.cycleMs);
  const frameMs = (statedMs === clamp(statedMs, ...CYCLE_LIMITS_MS) ? statedMs : USUAL_CYCLE_MS) / frames;
  const startMs = performance.now() - state.frame * frameMs;
  const advance = () => {
    if (!state.playing) return;
    const frame = Math.floor((performance.now() - startMs) / frameMs) % frames;
    if (frame !== state.frame) change({ frame });
    play.request = requestAnimationFrame(advance);
  };
  cancelAnimationFrame(play.request);
  advance();
}

const paneOf = (canvas) => panes().find((pane) => pane.canvas === canvas);

function pointAt(pane, at) {
  const [x, y] = lensOf({ ...pane, shift: UNSHIFTED }).toIndex(...at);
  return state.point.with(pane.plane.right[0], x).with(pane.plane.down[0], y);
}

// A click sets the cross. A mouse pans; one finger goes through the slices, and two pan and zoom.
function followPointers(canvas) {
  const held = new Map();
  let start, hasMoved;
  const placeOf = ({ clientX, clientY }) => {
    const { left, top } = canvas.getBoundingClientRect();
    return [clientX - left, clientY - top];
  };
  const grip = () => {
    const [[x, y], [otherX, otherY] = [x, y]] = held.values();
    return { at: [(x + otherX) / 2, (y + otherY) / 2], spanPx: Math.hypot(x - otherX, y - otherY) };
  };
  canvas.onpointerdown = (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    held.set(event.pointerId, placeOf(event));
    [start, hasMoved] = [{ at: placeOf(event), index: paneOf(byId("picture")).index }, held.size > 1];
  };
  canvas.onpointermove = (event) => {
    const pane = paneOf(canvas), at = placeOf(event);
    state.pointer = { canvas, at };
    showPointed(pane);
    if (!held.has(event.pointerId)) return;
    hasMoved ||= Math.hypot(at[0] - start.at[0], at[1] - start.at[1]) > CLICK_PX;
    if (!hasMoved) return;
    const before = grip();
    held.set(event.pointerId, at);
    if (held.size > 1) start.index = null;
    if (event.pointerType === "touch" && start.index !== null)
      return goToSlice(pane.plane, start.index + Math.round((start.at[1] - at[1]) / SWIPE_STEP_PX));
    const now = grip(), [from, to] = [before, now].map((own) => pointAt(pane, own.at));
    change({ field: moved(state.field, from.map((index, axis) => index - to[axis])) });
    if (before.spanPx && now.spanPx) zoomBy(now.spanPx / before.spanPx, from);
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (!held.delete(event.pointerId) || hasMoved || !hasPlanes) return;
    const point = pointAt(paneOf(canvas), placeOf(event)).map((index, axis) => clamp(index, ...slicesAlong(axis)));
    change({ point, cross: true });
  };
  canvas.onpointerleave = () => {
    state.pointer = null;
    showPointed(paneOf(canvas));
  };
}

function scrolls(canvas, planeOf) {
  let turnedPx = 0;
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    // A wheel's notch is one step, and a touchpad's small steps add up to one.
    const byPx = clamp(event.deltaY * (event.deltaMode ? WHEEL_STEP_PX : 1), -WHEEL_STEP_PX, WHEEL_STEP_PX);
    const pane = paneOf(canvas);
    if (event.ctrlKey) return zoomBy(ZOOM_STEP ** (-byPx / WHEEL_STEP_PX), pane && pointAt(pane, [event.offsetX, event.offsetY]));
    turnedPx += byPx;
    if (Math.abs(turnedPx) < WHEEL_STEP_PX) return;
    goToSlice(planeOf(), indexOn(planeOf()) - Math.sign(turnedPx));
    turnedPx = 0;
  }, { passive: false });
}

// A control keeps its own keys only for a reader who came to it by Tab.
let hasTabbed = false;

function onKey(event) {
  const { target } = event, key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  hasTabbed ||= key === "Tab";
  const isOwned = key === " " ? target.matches("button, input, summary") : /^Arrow/.test(key) && target.type === "range";
  if (event.ctrlKey || event.metaKey || event.altKey || (hasTabbed && isOwned)) return;
  const plane = data.planes[state.plane];
  const sideways = (by) => change(isMovie()
    ? { playing: false, frame: (state.frame + by + data.scenes[movie].frames) % data.scenes[movie].frames }
    : { sample: clamp(state.sample + by, 0, sampleNumbers.length) });
  const choice = [...byId("scenes").children, ...byId("images").children][key - 1];
  const action = {
    ArrowUp: () => goToSlice(plane, indexOn(plane) + 1),
    ArrowDown: () => goToSlice(plane, indexOn(plane) - 1),
    ArrowLeft: () => sideways(-1),
    ArrowRight: () => sideways(1),
    c: () => byId("contours").click(),
    h: () => change({ isHidden: !state.isHidden }),
    p: () => goToPlane((state.plane + 1) % data.planes.length),
    z: () => byId("zoom").click(),
    "+": () => zoomBy(ZOOM_STEP),
    "=": () => zoomBy(ZOOM_STEP),
    "-": () => zoomBy(1 / ZOOM_STEP),
    " ": movie >= 0 && play,
    Enter: target.dataset.place && (() => target.click()),
  }[key] || (choice && (() => choice.click()));
  if (!action) return;
  event.preventDefault();
  if (isOwned) target.blur();
  action();
}

function bind(button, changes, isPressed) {
  button.onclick = () => change(changes());
  buttons.set(button, isPressed);
}

function addChoices(id, name, labelled, changes) {
  for (const [value, textContent] of labelled.length > 1 ? labelled : []) {
    const button = byId(id).appendChild(Object.assign(document.createElement("button"), { textContent }));
    bind(button, () => ({ [name]: value, ...changes }), () => state[name] === value);
  }
}

const offered = [...data.scenes.entries()].filter(([, { beside }]) => !byId("earlier") || beside !== null);
addChoices("scenes", "scene", offered.map(([number, { label }]) => [number, label]), { shift: UNSHIFTED });
addChoices("images", "image", ofScene(data.images, 0).map(({ name, label }) => [name, label]));
bind(byId("contours"), () => ({ contours: !state.contours }), () => state.contours);
const zoomedIn = () => (holds(close, state.point) ? close : centred(close, state.point));
bind(byId("zoom"), () => ({ field: state.field === whole ? zoomedIn() : whole }), () => state.field !== whole);
for (const button of extents) {
  const changes = button.value === "none" ? { isHidden: true } : { isHidden: false, needs: "", extent: button.value };
  bind(button, () => changes, () => shownExtent() === button.value);
}
buttons.set(byId("play"), () => state.playing);
byId("play").onclick = play;
byId("sample").max = sampleNumbers.length;
byId("frame").max = (data.scenes[movie]?.frames ?? 1) - 1;
byId("slice").oninput = ({ target }) => goToSlice(data.planes[state.plane], target.valueAsNumber);
byId("frame").oninput = ({ target }) => change({ frame: target.valueAsNumber, playing: false });
for (const name of ["sample", "brightness"])
  byId(name).oninput = ({ target }) => change({ [name]: target.valueAsNumber });
byId("structures").onchange = () => change({});
for (const { canvas } of panes()) {
  followPointers(canvas);
  scrolls(canvas, () => data.planes[state.plane]);
}
for (const tile of tiles) {
  tile.canvas.onclick = () => (hasPlanes ? goToPlane(tile.plane.across) : goToSlice(tile.plane, tile.index));
  scrolls(tile.canvas, () => tile.plane);
}
addEventListener("keydown", onKey);
addEventListener("pointerdown", () => (hasTabbed = false));

for (const element of document.querySelectorAll("[data-place]"))
  element.onclick = () => {
    document.querySelector("[data-place].current")?.classList.remove("current");
    element.classList.add("current");
    // A flag is about doubt, and what a note finds doubtful may lie far from the outline.
    const needs = element.matches(".severity-note") ? "all" : "";
    goToPlace(element.dataset.place, element.matches("main:not(.pair) .flags *") && { isHidden: false, needs });
    const { top, bottom } = byId("panes").getBoundingClientRect();
    if (top < 0 || bottom > innerHeight) byId("viewer").scrollIntoView();
  };
if (curve && movie >= 0)
  curve.onpointerdown = curve.onpointermove = (event) => {
    if (!event.buttons) return;
    const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(curve.getScreenCTM().inverse());
    const distances = framesPx.map((px) => Math.abs(px - x));
    change({ scene: movie, playing: false, frame: distances.indexOf(Math.min(...distances)) });
  };

byId("viewer").hidden = false;
document.querySelector("main").classList.add("live");
goToPlace(byId("viewer").dataset.opening);
new ResizeObserver(() => change({})).observe(byId("picture"));
