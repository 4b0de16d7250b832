// The viewer's state and controls.

const ZOOM_MARGIN_MM = 18, WHEEL_STEP_PX = 50, MOST_TILES = 24, TILES_IN_A_ROW = 8;
// A cycle outside these limits is a converter's placeholder.
const CYCLE_LIMITS_MS = [300, 3000], USUAL_CYCLE_MS = 1000;

const byId = (id) => document.getElementById(id);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const data = JSON.parse(byId("layers").textContent);
const structures = [...byId("structures").children], curve = byId("curve");
const overlayPalette = paletteOf(data.palette), hasPlanes = data.planes.length > 1;
const movie = data.scenes.findIndex((scene) => scene.frames > 1);
const sampleNumbers = data.parts[0].samples;
const state = {
  scene: 0, image: data.images[0].name, plane: 0, point: data.around.map(([least, most]) => (least + most) / 2),
  frame: 0, sample: 0, brightness: 0, contours: true, overlay: false, zoom: false, playing: false, cross: false,
};

const ofScene = (layers) => layers.filter((layer) => layer.scene === state.scene);
const shownImage = () => ofScene(data.images).find(({ name }) => name === state.image) ?? ofScene(data.images)[0];
const isMovie = () => state.scene === movie;
const indexOn = (plane) => Math.round(state.point[plane.across]);

// All that the images or the structures reach, in indices.
const whole = data.around.map(([least, most], axis) => {
  const ends = data.images.flatMap(({ start, step, shape }) =>
    [-0.5, shape[axis] - 0.5].map((index) => start[axis] + index * step[axis]));
  return [Math.max(Math.min(least, ...ends), -0.5), Math.min(Math.max(most, ...ends), data.shape[axis] - 0.5)];
});
const close = data.around.map(([least, most], axis) =>
  [least - ZOOM_MARGIN_MM / data.spacing[axis], most + ZOOM_MARGIN_MM / data.spacing[axis]]);
const slicesAlong = (axis) => [Math.ceil(whole[axis][0] - 1e-3), Math.floor(whole[axis][1] + 1e-3)];

function contoursAt(plane, index) {
  return ofScene(data.parts).flatMap((part) => {
    const legend = structures[part.structure];
    if (!legend.control.checked) return [];
    const slice = sliceOf(part, withSample(part, state.sample), plane, index, isMovie() ? state.frame : 0);
    return slice ? [{ ...part, slice, color: legend.dataset.color, label: legend.textContent }] : [];
  });
}

function drawView(canvas, plane, index, field, linePx) {
  const lens = lensFor(canvas, plane, field, data.spacing), context = cleared(canvas, lens), image = shownImage();
  const grey = sliceOf(image, image.voxels, plane, index, isMovie() ? state.frame : 0);
  drawSlice(context, lens, grey, greys(state.brightness));
  for (const overlay of state.overlay ? ofScene(data.overlays) : [])
    drawSlice(context, lens, sliceOf(overlay, overlay.voxels, plane, index, 0), overlayPalette);
  if (state.contours) drawContours(context, lens, contoursAt(plane, index), linePx);
  const cross = lens.toScreen(state.point[plane.right[0]], state.point[plane.down[0]]);
  if (hasPlanes && (state.cross || canvas.id !== "picture")) drawCross(context, cross, 7 * linePx);
  return [context, lens];
}

function draw() {
  const plane = data.planes[state.plane], index = indexOn(plane), scene = data.scenes[state.scene];
  drawSides(...drawView(byId("picture"), plane, index, state.zoom ? close : whole, LINE_PX), plane.sides);
  for (const tile of tiles) {
    const own = tile.index ?? indexOn(tile.plane);
    const [context] = drawView(tile.canvas, tile.plane, own, hasPlanes && !state.zoom ? whole : close, SMALL_LINE_PX);
    drawText(context, hasPlanes ? tile.plane.label : own + 1, 4, 13, "left");
    tile.canvas.classList.toggle("current", tile.plane === plane && own === index);
  }
  const sample = `sample ${sampleNumbers[state.sample - 1]} of ${data.samples}`;
  byId("caption").value = [
    scene.label || shownImage().label,
    `${hasPlanes ? plane.label.toLowerCase() + " " : ""}slice ${index + 1} of ${data.shape[plane.across]}`,
    ...(isMovie() ? [`frame ${state.frame}`] : state.sample ? [sample] : []),
  ].join(", ");
  showControls(plane, index);
}

function showControls(plane, index) {
  const [min, max] = slicesAlong(plane.across);
  Object.assign(byId("slice"), { min, max, value: index });
  for (const name of ["frame", "sample"]) byId(name).value = state[name];
  for (const [button, isPressed] of buttons) button.setAttribute("aria-pressed", isPressed());
  byId("frames").hidden = !isMovie();
  byId("samples").hidden = byId("overlay").hidden = isMovie();
  byId("play").hidden = movie < 0;
  byId("playhead")?.setAttribute("d", isMovie() ? `M${framesPx[state.frame]} 8V128` : "");
  byId("hint").textContent = [
    isMovie()
      ? "These rough contours only give the curve, and take no corrections. The numbers come from the phases."
      : "Scroll or press ↑ ↓ for slices, and ← → for single samples. Click a note or a row to go there.",
    data.thinned_mm ? `To keep this page small, voxels are thinned to about ${data.thinned_mm} mm.` : "",
  ].join(" ");
}

let lastChange = Promise.resolve();

// Changes are drawn in turn, each once its image is unpacked.
function change(changes) {
  Object.assign(state, changes);
  state.playing &&= isMovie();
  const image = shownImage();
  image.unpacked ??= unpackSheet(image, data.scenes[image.scene].frames);
  byId("viewer").ariaBusy = true;
  const own = (lastChange = image.unpacked.then(() => {
    if (own !== lastChange) return;
    draw();
    byId("viewer").ariaBusy = false;
  }));
}

function goToSlice(plane, index) {
  change({ point: state.point.with(plane.across, clamp(index, ...slicesAlong(plane.across))) });
}

function goToPlace(element) {
  const [phase, image, point] = JSON.parse(element.dataset.place);
  document.querySelector("[data-place].current")?.classList.remove("current");
  element.classList.add("current");
  const scene = data.scenes.findIndex((known) => known.phase === phase);
  change({ scene, image, point, plane: 0, sample: 0, cross: element.tagName !== "FIGURE" });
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

// Returns the point under the pointer.
function pointAt(event, plane, field) {
  const [x, y] = lensFor(event.target, plane, field, data.spacing).toIndex(event.offsetX, event.offsetY);
  const [right] = plane.right, [down] = plane.down;
  return state.point.with(right, clamp(x, ...slicesAlong(right))).with(down, clamp(y, ...slicesAlong(down)));
}

function onPointer(event) {
  const plane = data.planes[state.plane], point = pointAt(event, plane, state.zoom ? close : whole);
  const [x, y] = [plane.right, plane.down].map(([axis]) => point[axis]);
  const under = contoursAt(plane, indexOn(plane)).filter(({ slice }) => covers(slice, x, y));
  byId("pointed").value = under.map(({ label }) => label).join(", ");
  if (event.buttons && hasPlanes) change({ point, cross: true });
}

function scrolls(canvas, planeOf) {
  let turnedPx = 0;
  canvas.addEventListener("wheel", (event) => {
    if (event.ctrlKey) return;
    event.preventDefault();
    // A wheel's notch is one slice, and a touchpad's small steps add up to one.
    turnedPx += event.deltaY * (event.deltaMode ? WHEEL_STEP_PX : 1);
    if (Math.abs(turnedPx) < WHEEL_STEP_PX) return;
    goToSlice(planeOf(), indexOn(planeOf()) - Math.sign(turnedPx));
    turnedPx = 0;
  }, { passive: false });
}

function onKey(event) {
  const isOwned = event.target.type === "range" || (event.key === " " && event.target.matches("button, input"));
  if (event.ctrlKey || event.metaKey || event.altKey || (isOwned && /^( |Arrow)/.test(event.key))) return;
  const plane = data.planes[state.plane];
  const sideways = (by) => change(isMovie()
    ? { playing: false, frame: (state.frame + by + data.scenes[movie].frames) % data.scenes[movie].frames }
    : { sample: clamp(state.sample + by, 0, sampleNumbers.length) });
  const choice = [...byId("scenes").children, ...byId("images").children][event.key - 1];
  const action = {
    ArrowUp: () => goToSlice(plane, indexOn(plane) + 1),
    ArrowDown: () => goToSlice(plane, indexOn(plane) - 1),
    ArrowLeft: () => sideways(-1),
    ArrowRight: () => sideways(1),
    c: () => byId("contours").click(),
    u: () => byId("overlay").click(),
    z: () => byId("zoom").click(),
    " ": movie >= 0 && play,
    Enter: event.target.dataset.place && (() => event.target.click()),
  }[event.key] || (choice && (() => choice.click()));
  if (!action) return;
  event.preventDefault();
  action();
}

function addChoices(id, name, values, labels) {
  if (values.length < 2) return;
  values.forEach((value, at) => {
    const button = Object.assign(document.createElement("button"), { textContent: labels[at] });
    button.onclick = () => change({ [name]: value });
    buttons.set(byId(id).appendChild(button), () => state[name] === value);
  });
}

// A volume has a tile for each plane, and a stack of thick slices one for each slice.
function addTiles() {
  const [first, last] = slicesAlong(0), count = last - first + 1;
  const stack = Array.from({ length: count }, (_, at) => ({ plane: data.planes[0], index: first + at }));
  const added = hasPlanes ? data.planes.map((plane) => ({ plane })) : count > 1 && count <= MOST_TILES ? stack : [];
  for (const tile of added) {
    tile.canvas = byId("tiles").appendChild(document.createElement("canvas"));
    tile.canvas.onclick = () => (hasPlanes ? change({ plane: tile.plane.across }) : goToSlice(tile.plane, tile.index));
    scrolls(tile.canvas, () => tile.plane);
  }
  const columns = Math.ceil(added.length / Math.ceil(added.length / TILES_IN_A_ROW));
  byId("tiles").style.gridTemplateColumns = `repeat(${columns}, 1fr)`;
  byId("tiles").hidden = !added.length;
  return added;
}

const buttons = new Map([[byId("play"), () => state.playing]]), tiles = addTiles();
const framesPx = curve && JSON.parse(curve.dataset.frames);
await Promise.all([...data.parts, ...data.overlays].map(unpack));

addChoices("scenes", "scene", [...data.scenes.keys()], data.scenes.map(({ label }) => label));
addChoices("images", "image", ...["name", "label"].map((key) => ofScene(data.images).map((image) => image[key])));
for (const name of ["contours", "overlay", "zoom"]) {
  byId(name).onclick = () => change({ [name]: !state[name] });
  buttons.set(byId(name), () => state[name]);
}
byId("play").onclick = play;
byId("sample").max = sampleNumbers.length;
byId("frame").max = (data.scenes[movie]?.frames ?? 1) - 1;
byId("slice").oninput = ({ target }) => goToSlice(data.planes[state.plane], target.valueAsNumber);
byId("frame").oninput = ({ target }) => change({ frame: target.valueAsNumber, playing: false });
for (const name of ["sample", "brightness"])
  byId(name).oninput = ({ target }) => change({ [name]: target.valueAsNumber });
byId("structures").onchange = () => change({});
byId("picture").onpointerdown = byId("picture").onpointermove = onPointer;
byId("picture").onpointerleave = () => (byId("pointed").value = "");
scrolls(byId("picture"), () => data.planes[state.plane]);
addEventListener("keydown", onKey);

for (const element of document.querySelectorAll("[data-place]"))
  element.onclick = () => {
    goToPlace(element);
    const { top, bottom } = byId("picture").getBoundingClientRect();
    if (top < 0 || bottom > innerHeight) byId("viewer").scrollIntoView({ block: "nearest" });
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
goToPlace(document.querySelector(".first[data-place]"));
new ResizeObserver(() => byId("picture").clientWidth && change({})).observe(byId("picture"));
