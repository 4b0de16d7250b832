// The viewer's state, and how it is drawn. A follow-up has a second pane, for an earlier visit.

const ZOOM_MARGIN_MM = 18, MOST_TILES = 24, TILES_IN_A_ROW = 8, UNSHIFTED = [0, 0, 0];

const byId = (id) => document.getElementById(id);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const data = JSON.parse(byId("layers").textContent);
const legends = new Map([...byId("structures").children].map((label) => [JSON.parse(label.dataset.name), label]));
const overlayPalette = paletteOf(data.palette), hasPlanes = data.planes.length > 1;
const movie = data.scenes.findIndex((scene) => scene.frames > 1);
const sampleNumbers = data.parts[0]?.samples ?? [];
const extents = [...byId("overlay").querySelectorAll("button")];
const curve = byId("curve"), framesPx = curve && JSON.parse(curve.dataset.frames);
// By button, whether it is pressed.
const buttons = new Map();

// All that the images or the structures reach, in indices.
const whole = data.around.map(([least, most], axis) => {
  const ends = data.images.flatMap(({ start, step, shape }) =>
    [-0.5, shape[axis] - 0.5].map((index) => start[axis] + index * step[axis]));
  return [Math.max(Math.min(least, ...ends), -0.5), Math.min(Math.max(most, ...ends), data.shape[axis] - 0.5)];
});
const widened = (field, marginMm) =>
  field.map(([least, most], axis) => [least - marginMm / data.spacing[axis], most + marginMm / data.spacing[axis]]);
const moved = (field, by) => field.map((ends, axis) => ends.map((end) => end + by[axis]));
const middleOf = (field) => field.map(([least, most]) => (least + most) / 2);
const close = widened(data.around, ZOOM_MARGIN_MM);
const slicesAlong = (axis) => [Math.ceil(whole[axis][0] - 1e-3), Math.floor(whole[axis][1] + 1e-3)];

// `extent` is the reader's choice for the overlay. It gives way while `isHidden`, or to what a note `needs`.
const state = {
  scene: 0, image: "", plane: 0, point: middleOf(whole), field: whole, shift: UNSHIFTED, pointer: null,
  frame: 0, sample: 0, brightness: 0, contours: true, playing: false, cross: false,
  extent: extents.find(({ value }) => value !== "none").value, isHidden: extents[0].value === "none", needs: "",
};

const isMovie = () => state.scene === movie;
const shownExtent = () => (state.isHidden ? "none" : state.needs || state.extent);
const indexOn = (plane, shift = UNSHIFTED) => Math.round(state.point[plane.across] + shift[plane.across]);
const ofScene = (layers, scene) => layers.filter((layer) => layer.scene === scene);
const imageOf = (scene) =>
  ofScene(data.images, scene).find(({ name }) => name === state.image) ?? ofScene(data.images, scene)[0];

// The last pane shows the latest visit.
function panes() {
  return [...byId("panes").children].map(({ children: [canvas, caption, pointed] }) => {
    const isEarlier = canvas.id === "earlier", shift = isEarlier ? state.shift : UNSHIFTED;
    const scene = isEarlier ? state.scene : data.scenes[state.scene].beside ?? state.scene;
    const plane = data.planes[state.plane];
    return { canvas, caption, pointed, scene, shift, plane, index: indexOn(plane, shift), field: state.field };
  });
}

const lensOf = ({ canvas, plane, field, shift }) => lensFor(canvas, plane, moved(field, shift), data.spacing);

function contoursIn({ scene, plane, index }) {
  return ofScene(data.parts, scene).flatMap((part) => {
    const legend = legends.get(part.structure);
    // An alternative outline has its own say on a candidate.
    if (!legend.control.checked || (part.is_candidate && state.sample)) return [];
    const slice = sliceOf(part, withSample(part, state.sample), plane, index, isMovie() ? state.frame : 0);
    const label = legend.textContent + (part.is_candidate ? " (candidate)" : "");
    return slice ? [{ holds: [], ...part, slice, label, color: legend.dataset.color }] : [];
  });
}

function drawView(view, linePx, hasCross) {
  const { scene, plane, index, shift } = view, lens = lensOf(view), context = cleared(view.canvas, lens);
  const image = imageOf(scene), contours = contoursIn(view), paths = contourPaths(lens, contours, linePx);
  const overlay = shownExtent() !== "none" && ofScene(data.overlays, scene)[0];
  if (overlay) {
    drawSlice(context, lens, sliceOf(overlay, overlay.voxels, plane, index, 0), overlayPalette);
    const bandPx = Math.abs(lens.scaleX) * Math.max(data.band_mm / data.spacing[plane.right[0]], 1);
    if (shownExtent() === "band") keepAlong(context, paths, bandPx + linePx);
  }
  context.globalCompositeOperation = "destination-over";
  const grey = sliceOf(image, image.voxels, plane, index, isMovie() ? state.frame : 0);
  drawSlice(context, lens, grey, greys(state.brightness));
  context.globalCompositeOperation = "source-over";
  if (state.contours) drawContours(context, contours, paths, linePx);
  const cross = lens.toScreen(...[plane.right, plane.down].map(([axis]) => state.point[axis] + shift[axis]));
  if (hasPlanes && hasCross) drawCross(context, cross, 7 * linePx);
  return [context, lens];
}

function draw() {
  for (const pane of panes()) {
    const { plane, index, scene } = pane, label = data.scenes[scene].label;
    drawSides(...drawView(pane, LINE_PX, state.cross), plane.sides);
    const slice = `slice ${index + 1} of ${data.shape[plane.across]}`;
    pane.caption.value = [
      label,
      (!label || !data.scenes[scene].phase) && imageOf(scene).label,
      // An earlier visit is laid on the latest, whose slices are not its own.
      pane.canvas.id === "picture" && (hasPlanes ? `${plane.label.toLowerCase()} ${slice}` : slice),
      isMovie() ? `frame ${state.frame}` : state.sample && `alternative ${sampleNumbers[state.sample - 1]} of ${data.samples}`,
    ].filter(Boolean).join(", ");
    showPointed(pane);
  }
  const main = panes().at(-1);
  for (const tile of tiles) {
    const index = tile.index ?? indexOn(tile.plane), field = hasPlanes ? state.field : close;
    const [context] = drawView({ ...main, ...tile, index, field }, SMALL_LINE_PX, true);
    drawText(context, hasPlanes ? tile.plane.label : index + 1, 4, 13, "left");
    tile.canvas.classList.toggle("current", tile.plane === main.plane && index === main.index);
  }
  showControls(main);
}

function showPointed(pane) {
  const at = state.pointer?.canvas === pane.canvas && lensOf(pane).toIndex(...state.pointer.at);
  const under = at ? contoursIn(pane).filter(({ slice }) => covers(slice, ...at)) : [];
  pane.pointed.value = under.map(({ label }) => label).join(", ");
}

function showControls({ plane, index, scene }) {
  const [min, max] = slicesAlong(plane.across);
  Object.assign(byId("slice"), { min, max, value: index });
  for (const name of ["frame", "sample"]) byId(name).value = state[name];
  for (const [button, isPressed] of buttons) button.setAttribute("aria-pressed", isPressed());
  byId("frames").hidden = !isMovie();
  byId("samples").hidden = isMovie() || !sampleNumbers.length;
  byId("overlay").hidden = !ofScene(data.overlays, scene).length;
  byId("play").hidden = movie < 0;
  byId("playhead")?.setAttribute("d", isMovie() ? `M${framesPx[state.frame]} 6V112` : "");
  const howTo = matchMedia("(pointer: coarse)").matches
    ? "Swipe for slices. Two fingers pan and zoom."
    : `Wheel or ↑ ↓: slices. Drag: pan. + −: zoom.${hasPlanes ? " P: plane." : ""}${data.overlays.length ? " H: hide the colours." : ""}`;
  byId("hint").textContent = [
    isMovie()
      ? "These rough contours only give the curve, and take no corrections. The numbers come from the phases."
      : howTo,
    data.parts.some((part) => part.is_candidate) && "A dashed outline is a candidate.",
    data.scenes[state.scene].remark,
    data.thinned_mm && `To keep this page small, voxels are thinned to about ${data.thinned_mm} mm.`,
  ].filter(Boolean).join(" ");
}

let lastChange = Promise.resolve();

// Changes are drawn in turn, each once its images are unpacked.
function change(changes) {
  Object.assign(state, changes);
  state.playing &&= isMovie();
  const unpacked = panes().map(({ scene }) =>
    (imageOf(scene).unpacked ??= unpackSheet(imageOf(scene), data.scenes[scene].frames)));
  byId("viewer").ariaBusy = true;
  const own = (lastChange = Promise.all(unpacked).then(() => {
    if (own !== lastChange) return;
    // Nothing has a size while the page is printed.
    if (byId("picture").clientWidth) draw();
    byId("viewer").ariaBusy = false;
  }));
}

// A volume has a tile for each plane, and a stack of thick slices one for each slice.
function addTiles() {
  const [first, last] = slicesAlong(0), count = last - first + 1;
  const stack = Array.from({ length: count }, (_, at) => ({ plane: data.planes[0], index: first + at }));
  const added = hasPlanes ? data.planes.map((plane) => ({ plane })) : count > 1 && count <= MOST_TILES ? stack : [];
  for (const tile of added) tile.canvas = byId("tiles").appendChild(document.createElement("canvas"));
  const columns = Math.ceil(added.length / Math.ceil(added.length / TILES_IN_A_ROW));
  byId("tiles").style.gridTemplateColumns = `repeat(${columns}, 1fr)`;
  byId("tiles").hidden = !added.length;
  return added;
}

const tiles = addTiles();
await Promise.all([...data.parts, ...data.overlays].map(unpack));
