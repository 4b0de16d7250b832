// Draws one slice on a canvas.

const LINE_PX = 2, SMALL_LINE_PX = 1.2;

// Fits `field`, the least and the most index along each axis, into a canvas.
function lensFor(canvas, plane, field, spacing) {
  const [down, downSign] = plane.down, [right, rightSign] = plane.right;
  const width = canvas.clientWidth, height = canvas.clientHeight;
  const extentMm = (axis) => (field[axis][1] - field[axis][0]) * spacing[axis];
  const middle = (axis) => (field[axis][0] + field[axis][1]) / 2;
  const pxPerMm = Math.min(width / extentMm(right), height / extentMm(down));
  const scaleX = pxPerMm * spacing[right] * rightSign, scaleY = pxPerMm * spacing[down] * downSign;
  const left = width / 2 - scaleX * middle(right), top = height / 2 - scaleY * middle(down);
  return {
    width, height, scaleX, scaleY,
    toScreen: (x, y) => [left + scaleX * x, top + scaleY * y],
    toIndex: (x, y) => [(x - left) / scaleX, (y - top) / scaleY],
  };
}

function cleared(canvas, lens) {
  const context = canvas.getContext("2d");
  canvas.width = Math.round(lens.width * devicePixelRatio);
  canvas.height = Math.round(lens.height * devicePixelRatio);
  context.scale(devicePixelRatio, devicePixelRatio);
  context.lineJoin = "round";
  return context;
}

// Packs colours of four bytes, so that a pixel is set in one step.
function paletteOf(colors) {
  return new Uint32Array(new Uint8ClampedArray(colors.flat()).buffer);
}

function greys(brightness) {
  const power = 2 ** (-brightness / 6);
  const grey = (level) => 255 * (level / 255) ** power;
  return paletteOf(Array.from({ length: 256 }, (_, level) => [grey(level), grey(level), grey(level), 255]));
}

function drawSlice(context, lens, slice, palette) {
  if (!slice) return;
  const pixels = new ImageData(slice.width, slice.height), words = new Uint32Array(pixels.data.buffer);
  for (let at = 0; at < words.length; at++) words[at] = palette[slice.values[at]];
  const source = canvasOf(slice.width, slice.height);
  source.getContext("2d").putImageData(pixels, 0, 0);
  context.save();
  context.translate(...lens.toScreen(slice.left, slice.top));
  context.scale(lens.scaleX * slice.stepX, lens.scaleY * slice.stepY);
  context.drawImage(source, -0.5, -0.5);
  context.restore();
}

// Returns an outline on the screen. It lies just inside its structure, or beyond the `inner` ones that it meets.
function contourPath(lens, slice, inner, linePx) {
  const path = new Path2D(), outwards = (linePx + 0.5) * Math.sign(lens.scaleX * lens.scaleY);
  const indices = ([x, y]) => [slice.left + x * slice.stepX, slice.top + y * slice.stepY];
  for (const loop of outlines(slice)) {
    const points = loop.map(([edge]) => lens.toScreen(...indices(edge)));
    points.forEach(([x, y], at) => {
      const [beforeX, beforeY] = points.at(at - 1), [afterX, afterY] = points[(at + 1) % points.length];
      const lines = inner.filter((other) => covers(other.slice, ...indices(loop[at][1]))).length - 0.5;
      const share = (lines * outwards) / Math.hypot(afterX - beforeX, afterY - beforeY);
      path[at ? "lineTo" : "moveTo"](x + share * (afterY - beforeY), y - share * (afterX - beforeX));
    });
    path.closePath();
  }
  return path;
}

function contourPaths(lens, contours, linePx) {
  const within = (holds) => contours.filter((other) => holds.includes(other.structure) && !other.is_candidate);
  return contours.map(({ slice, holds }) => contourPath(lens, slice, within(holds), linePx));
}

// Wipes out what lies further than `reachPx` from the paths.
function keepAlong(context, paths, reachPx) {
  const all = new Path2D();
  for (const path of paths) all.addPath(path);
  const { width, height } = context.canvas, band = canvasOf(width, height).getContext("2d");
  band.setTransform(context.getTransform());
  Object.assign(band, { lineWidth: 2 * reachPx, lineJoin: "round" }).stroke(all);
  context.globalCompositeOperation = "destination-in";
  context.drawImage(band.canvas, 0, 0, width / devicePixelRatio, height / devicePixelRatio);
}

// A dark edge sets each line off from bright tissue and from the overlay.
function drawContours(context, contours, paths, linePx) {
  for (const isEdge of [true, false])
    contours.forEach(({ color, is_candidate }, at) => {
      Object.assign(context, { lineWidth: isEdge ? linePx * 1.8 : linePx, strokeStyle: isEdge ? "#000c" : color });
      context.setLineDash(is_candidate ? [3 * linePx, 2 * linePx] : []);
      context.stroke(paths[at]);
    });
  context.setLineDash([]);
}

// Four ticks point at the place, and leave it uncovered.
function drawCross(context, [x, y], gapPx) {
  const path = new Path2D();
  for (const [dx, dy] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
    path.moveTo(x + dx * gapPx, y + dy * gapPx);
    path.lineTo(x + dx * gapPx * 1.7, y + dy * gapPx * 1.7);
  }
  for (const [color, width] of [["#000", 3], ["#fff", 1]]) {
    Object.assign(context, { strokeStyle: color, lineWidth: width });
    context.stroke(path);
  }
}

function drawText(context, text, x, y, textAlign) {
  Object.assign(context, { font: "12px system-ui, sans-serif", textAlign, fillStyle: "#fff", strokeStyle: "#000" });
  context.lineWidth = 3;
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}

function drawSides(context, { width, height }, sides) {
  const places = [[10, height / 2], [width - 10, height / 2], [width / 2, 36], [width / 2, height - 6]];
  [...sides].forEach((letter, at) => drawText(context, letter, ...places[at], "center"));
}
