// Unpacks the layers that report/viewer.py describes, and cuts slices from them.

const IN_ESTIMATE = 1, CERTAIN = 2, VARYING = 4;

async function inflated(text) {
  const packed = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

async function unpack(layer) {
  layer.voxels = await inflated(layer.voxels);
  if (layer.samples) layer.draws = await inflated(layer.draws);
}

async function unpackSheet(layer, frames) {
  const sheet = new Image();
  sheet.src = layer.sheet;
  await sheet.decode();
  const [columns, tileHeight, tileWidth] = layer.tiles, [count, height, width] = layer.shape;
  // One row of tiles at a time, since phones refuse a large canvas.
  const context = canvasOf(sheet.width, height).getContext("2d", { willReadFrequently: true });
  const voxels = new Uint8Array(frames * count * height * width);
  let strip, at = 0;
  for (let slice = 0; slice < frames * count; slice++) {
    if (slice % columns === 0) {
      context.drawImage(sheet, 0, (-slice / columns) * tileHeight);
      strip = context.getImageData(0, 0, sheet.width, height).data;
    }
    for (let row = 0; row < height; row++) {
      const first = row * sheet.width + (slice % columns) * tileWidth;
      for (let column = 0; column < width; column++) voxels[at++] = strip[4 * (first + column)];
    }
  }
  layer.voxels = voxels;
}

function canvasOf(width, height) {
  return Object.assign(document.createElement("canvas"), { width, height });
}

// Returns a structure's voxels with sample `number`, from 1, in the place of the estimate.
function withSample(part, number) {
  if (!number || !part.samples) return part.voxels;
  if (part.drawn?.number !== number) {
    const first = ((number - 1) * part.draws.length) / part.samples.length;
    const voxels = new Uint8Array(part.voxels.length);
    for (let at = 0, bit = 0; at < voxels.length; at++) {
      if (part.voxels[at] & CERTAIN) voxels[at] = IN_ESTIMATE;
      else if (part.voxels[at] & VARYING) voxels[at] = (part.draws[first + (bit >> 3)] >> (7 - (bit++ & 7))) & 1;
    }
    part.drawn = { number, voxels };
  }
  return part.drawn.voxels;
}

// Returns the layer's nearest slice, with its rows down the plane, or null beyond the layer.
function sliceOf(layer, voxels, plane, index, frame) {
  const { shape, start, step } = layer, [down] = plane.down, [right] = plane.right;
  const nearest = Math.round((index - start[plane.across]) / step[plane.across]);
  if (nearest < 0 || nearest >= shape[plane.across]) return null;
  const strides = [shape[1] * shape[2], shape[2], 1], height = shape[down], width = shape[right];
  const first = frame * shape[0] * strides[0] + nearest * strides[plane.across];
  const values = new Uint8Array(height * width);
  for (let row = 0, at = 0; row < height; row++)
    for (let column = 0; column < width; column++)
      values[at++] = voxels[first + row * strides[down] + column * strides[right]];
  return { values, height, width, left: start[right], top: start[down], stepX: step[right], stepY: step[down] };
}

// Says whether a slice's structure has the point, which is given in indices of the samples' grid.
function covers(slice, pointX, pointY) {
  const x = Math.round((pointX - slice.left) / slice.stepX), y = Math.round((pointY - slice.top) / slice.stepY);
  return x >= 0 && x < slice.width && slice.values[y * slice.width + x] & IN_ESTIMATE;
}

// Follows the edges of a slice's voxels clockwise. A loop lists each edge's middle, and the voxel within it.
function outlines({ values, height, width }) {
  const holds = (x, y) => x >= 0 && y >= 0 && x < width && y < height && values[y * width + x] & IN_ESTIMATE;
  const followed = new Uint8Array(values.length), loops = [];
  for (let at = 0; at < values.length; at++) {
    if (!(values[at] & IN_ESTIMATE) || followed[at] || (at >= width && values[at - width] & IN_ESTIMATE)) continue;
    const loop = [];
    let x = at % width, y = Math.floor(at / width), dx = 1, dy = 0;
    do {
      if (dx === 1) followed[y * width + x] = 1;
      loop.push([[x + dy / 2, y - dx / 2], [x, y]]);
      if (!holds(x + dx, y + dy)) [dx, dy] = [-dy, dx];
      else if (!holds(x + dx + dy, y + dy - dx)) [x, y] = [x + dx, y + dy];
      else [x, y, dx, dy] = [x + dx + dy, y + dy - dx, dy, -dx];
    } while (dx !== 1 || y * width + x !== at);
    loops.push(loop);
  }
  return loops;
}
