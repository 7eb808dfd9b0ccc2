// Shows what page.py packed.
const [xEnds, yEnds, zEnds] = content.extent;
const LIGHT_SPEED = 0.299792458; // metres a nanosecond
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

async function unpack(packed, Type = Uint8Array) {
  if (!packed) return null;
  const stream = new Blob([decoded(packed.bytes)]).stream().pipeThrough(new DecompressionStream("deflate"));
  return Object.assign(new Type(await new Response(stream).arrayBuffer()), { shape: packed.shape });
}

const [grey, magma, viridis] = await Promise.all(
  ["gray", "magma", "viridis_r"].map((name) => unpack(content.palettes[name], Uint32Array)),
);

function showMap(id, [rows, columns], colourAt) {
  const pen = cleared(id), box = framed(pen, xEnds, yEnds);
  pen.drawImage(bitmap(columns, rows, colourAt), ...box);
  return [pen, box];
}

// Calls `update` with a slider's value, now and whenever it moves.
function follow(id, update) {
  element(id).addEventListener("input", () => update(Number(element(id).value)));
  update(Number(element(id).value));
}

async function showPictures(depth) {
  const [image, colour, shaded, veil] = await Promise.all(["image", "colour", "shaded", "veil"].map((name) => unpack(content[name])));
  const normals = await unpack(content.normals, Float32Array);
  const maps = await Promise.all(
    Object.entries(content.maps).map(async ([name, map]) => [name, await unpack(map, Float32Array)]),
  );
  const [rows, columns] = image.shape, [near, far] = content.depthRange;
  const colours = {
    image: (i) => (colour ? 0xff000000 | (colour[3 * i + 2] << 16) | (colour[3 * i + 1] << 8) | colour[3 * i] : grey[image[i]]),
    depth: (i) => (Number.isNaN(depth[i]) ? grey[0] : viridis[clamp(Math.round((255 * (depth[i] - near)) / (far - near)), 0, 255)]),
    ...(shaded && { shaded: (i) => grey[shaded[i]] }),
  };
  element("surface").hidden = !shaded;
  let marker = null, box = null;

  function draw() {
    for (const [id, colourAt] of Object.entries(colours)) {
      const [pen, [left, top, width, height]] = ([, box] = showMap(id, image.shape, colourAt));
      if (id === "depth") {
        const write = labeller(pen);
        pen.drawImage(bitmap(columns, rows, (i) => (veil[i] << 24) | 0xffffff), ...box);
        pen.drawImage(bitmap(1, 256, (i) => viridis[255 - i]), left + width + 8, top, 14, height);
        write("z (m)", left + width + 40, top - 24);
        for (const [text, share] of ticks([far, near])) write(text, left + width + 50, top + share * height);
      }
      if (!marker) continue;
      Object.assign(pen, { strokeStyle: MARK, lineWidth: 3 });
      pen.arc(left + ((marker[0] + 0.5) * width) / columns, top + ((marker[1] + 0.5) * height) / rows, 12, 0, 7);
      pen.stroke();
    }
  }

  function mark(column, row) {
    marker = [clamp(column, 0, columns - 1), clamp(row, 0, rows - 1)];
    const i = marker[1] * columns + marker[0];
    const [x, y] = [between(xEnds, (marker[0] + 0.5) / columns), between(yEnds, (marker[1] + 0.5) / rows)];
    let text = Number.isNaN(depth[i]) ? "No surface" : `Distance ${depth[i].toFixed(3)} m`;
    text += ` at x ${x.toFixed(2)}, y ${y.toFixed(2)}`;
    for (const [name, map] of maps) text += `; ${name} ${map[i].toFixed(2)}`;
    if (normals && !Number.isNaN(depth[i])) text += `; normal (${[0, 1, 2].map((k) => normals[3 * i + k].toFixed(2)).join(", ")})`;
    for (const id of Object.keys(colours)) element(`${id}-text`).textContent = text;
    draw();
  }

  function pointAt(event) {
    const scale = SIDE / event.target.clientWidth, [left, top, width, height] = box;
    const [across, down] = [(event.offsetX * scale - left) / width, (event.offsetY * scale - top) / height];
    if (Math.min(across, down) >= 0 && Math.max(across, down) < 1) mark(Math.floor(across * columns), Math.floor(down * rows));
  }

  function step(event) {
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    const brightest = Math.max(image.indexOf(255), 0), stride = marker ? (event.shiftKey ? 8 : 1) : 0;
    const from = marker ?? [brightest % columns, Math.floor(brightest / columns)];
    mark(...from.map((at, axis) => at + stride * ARROWS[event.key][axis]));
  }

  for (const id of Object.keys(colours)) {
    for (const kind of ["pointermove", "pointerdown"]) element(id).addEventListener(kind, pointAt);
    element(id).addEventListener("keydown", step);
  }
  draw();
}

// The edges between pixels with a surface and pixels without, in a box on the canvas.
function outlineOf(depth, [left, top, width, height]) {
  const [rows, columns] = depth.shape, [across, down] = [width / columns, height / rows], parts = [];
  const has = (row, column) => column >= 0 && column < columns && Number.isFinite(depth[row * columns + column]);
  for (let row = 0; row <= rows; row++) {
    for (let column = 0; column <= columns; column++) {
      const corner = `M${left + column * across},${top + row * down}`;
      if (has(row, column) !== has(row - 1, column)) parts.push(`${corner}h${across}`);
      if (has(row, column) !== has(row, column - 1)) parts.push(`${corner}v${down}`);
    }
  }
  return new Path2D(parts.join(""));
}

function showSlices(volume, depth) {
  const [count, rows, columns] = volume.shape, area = rows * columns;
  Object.assign(element("slice"), { max: count - 1, value: Math.floor(Math.max(volume.indexOf(255), 0) / area) });
  element("thickness").max = count >> 1;
  let outline = null;

  function draw() {
    const [middle, reach] = ["slice", "thickness"].map((id) => Number(element(id).value));
    const [first, last] = [Math.max(middle - reach, 0), Math.min(middle + reach, count - 1)];
    const [pen, box] = showMap("slices", [rows, columns], (i) => {
      let level = 0;
      for (let slice = first; slice <= last; slice++) level = Math.max(level, volume[slice * area + i]);
      return magma[level];
    });
    pen.stroke((outline ??= outlineOf(depth, box)));
    element("slice-text").textContent = `${between(zEnds, (middle + 0.5) / count).toFixed(3)} m`;
    element("thickness-text").textContent = `${((100 * length(zEnds) * (last - first + 1)) / count).toFixed(1)} cm`;
  }
  for (const id of ["slice", "thickness"]) follow(id, draw);
}

function showVolume(volume) {
  const [count, rows, columns] = volume.shape, sizes = content.extent.map(length);
  const camera = { yaw: 0.5, pitch: 0.3, zoom: 1 }, canvas = element("volume");
  let least = 1, waiting = false;

  // Where on the canvas a point lands, from its shares of the way along x, y and z.
  function project(...shares) {
    const [right, down, away] = shares.map((share, axis) => (share - 0.5) * sizes[axis]);
    const scale = (camera.zoom * (SIDE - 110)) / Math.hypot(...sizes);
    const across = right * Math.cos(camera.yaw) + away * Math.sin(camera.yaw);
    const behind = away * Math.cos(camera.yaw) - right * Math.sin(camera.yaw);
    return [SIDE / 2 + scale * across, SIDE / 2 + scale * (down * Math.cos(camera.pitch) - behind * Math.sin(camera.pitch))];
  }

  // The brightest voxel along each ray, on cells that leave no holes between voxels.
  function drawVoxels(pen) {
    const voxel = Math.max(sizes[0] / columns, sizes[1] / rows, count > 1 ? sizes[2] / count : 0);
    const cell = (0.6 * voxel * camera.zoom * (SIDE - 110)) / Math.hypot(...sizes);
    const side = Math.ceil(SIDE / cell) + 1, levels = new Uint8Array(side * side);
    const start = project(0.5 / columns, 0.5 / rows, 0.5 / count), zero = project(0, 0, 0);
    const [dx, dy, dz] = [project(1 / columns, 0, 0), project(0, 1 / rows, 0), project(0, 0, 1 / count)].map(
      (end) => [(end[0] - zero[0]) / cell, (end[1] - zero[1]) / cell]);
    for (let z = 0, i = 0; z < count; z++) {
      for (let y = 0; y < rows; y++) {
        const [u0, v0] = [0, 1].map((k) => start[k] / cell - 0.5 + y * dy[k] + z * dz[k]);
        for (let x = 0; x < columns; x++, i++) {
          const level = volume[i], u = Math.floor(u0 + x * dx[0]), v = Math.floor(v0 + x * dx[1]);
          if (level < least || u < 0 || v < 0 || u >= side - 1 || v >= side - 1) continue;
          for (let corner = 0; corner < 4; corner++) {
            const at = (v + (corner >> 1)) * side + u + (corner & 1);
            if (level > levels[at]) levels[at] = level;
          }
        }
      }
    }
    pen.imageSmoothingEnabled = true;
    pen.drawImage(bitmap(side, side, (i) => (levels[i] ? magma[levels[i]] : grey[0])), 0, 0, side * cell, side * cell);
  }

  function drawAxes(pen) {
    const label = labeller(pen), face = [[0, 0], [1, 0], [1, 1], [0, 1]].map((corner) => project(...corner, 0));
    const [x, y] = project(0.5, 0, 0);
    Object.assign(pen, { fillStyle: MARK, strokeStyle: MARK }).stroke(new Path2D(`M${face.join("L")}Z`));
    label("towards the wall", x, y - 16);
    Object.assign(pen, { fillStyle: INK, strokeStyle: INK });
    content.extent.forEach((ends, axis) => {
      const edges = [[0, 0], [0, 1], [1, 0], [1, 1]].map((corner) => (share) => project(...corner.toSpliced(axis, 0, share)));
      pen.globalAlpha = 0.35;
      for (const edge of edges) pen.stroke(new Path2D(`M${edge(0)}L${edge(1)}`));
      pen.globalAlpha = 1;
      // Labels go on the lowest edge, or for y on the leftmost, unless it is seen end on.
      const rank = (edge) => (axis === 1 ? -edge(0.5)[0] : edge(0.5)[1]);
      const edge = edges.reduce((best, each) => (rank(each) > rank(best) ? each : best));
      const room = Math.hypot(edge(1)[0] - edge(0)[0], edge(1)[1] - edge(0)[1]);
      if (room < 30) return;
      const outward = edge(0.5).map((value) => value - SIDE / 2), reach = Math.hypot(...outward) || 1;
      const write = (text, share, gap) => label(text, ...edge(share).map((value, k) => value + (gap * outward[k]) / reach));
      write(`${"xyz"[axis]} (m)`, 0.5, 68);
      for (const [text, share] of ticks(ends, clamp(room / 55, 1.5, 5))) write(text, share, 24);
    });
  }

  function redraw() {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      const pen = cleared("volume");
      drawVoxels(pen);
      drawAxes(pen);
    });
  }

  function turn(right, down) {
    camera.yaw -= right;
    camera.pitch = clamp(camera.pitch + down, -Math.PI / 2, Math.PI / 2);
    redraw();
  }

  canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
  canvas.addEventListener("pointermove", (event) => event.buttons && turn(event.movementX / 150, event.movementY / 150));
  const zoom = (steps) => redraw((camera.zoom = clamp(camera.zoom * 1.2 ** steps, 0.5, 6)));
  const reset = () => redraw(Object.assign(camera, { yaw: 0, pitch: 0, zoom: 1 }));
  canvas.addEventListener("dblclick", reset);
  element("reset").addEventListener("click", reset);
  element("zoom-in").addEventListener("click", () => zoom(1));
  element("zoom-out").addEventListener("click", () => zoom(-1));
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return; // a pinch on a touch pad; a plain wheel scrolls the page
    event.preventDefault();
    zoom(-Math.sign(event.deltaY) / 2);
  });
  canvas.addEventListener("keydown", (event) => {
    const way = ARROWS[event.key], others = { "+": () => zoom(1), "=": () => zoom(1), "-": () => zoom(-1), 0: reset };
    const action = way ? () => turn(way[0] / 10, way[1] / 10) : others[event.key];
    if (!action || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  });
  follow("threshold", (percent) => {
    least = Math.max(1, 2.55 * percent);
    element("threshold-text").textContent = `${percent} %`;
    redraw();
  });
}

async function showLight(light) {
  const frames = await unpack(light.frames), [count, cells] = frames.shape;
  const [places, peaks, means] = await Promise.all([light.places, light.peaks, light.means].map((each) => unpack(each, Float32Array)));
  const [across, down] = [0, 1].map((axis) => {
    const values = places.filter((_, i) => i % 2 === axis);
    return [Math.max(...values) + light.cell[axis] / 2, Math.min(...values) - light.cell[axis] / 2];
  });
  const highest = Math.max(...means, 1e-30), floor = Math.max(Math.min(...means), highest * 1e-6);
  const heights = Array.from(means, (mean) => Math.log(Math.max(mean, floor) / floor) / (Math.log(highest / floor) || 1));
  // It opens on the light from the surfaces, not on the wall's own return.
  const opening = (2 * between(content.depthRange, 0.5) - light.paths[0]) / length(light.paths);
  const slider = Object.assign(element("time"), { max: count - 1, value: Math.round(opening * (count - 1)) });
  const colours = Array.from(magma, (word) => `rgb(${word & 255} ${(word >> 8) & 255} ${(word >> 16) & 255})`);
  follow("time", (moment) => {
    const pen = cleared("light"), [left, top, width, height] = framed(pen, across, down), scale = width / length(across);
    pen.fillText(`brightest: ${peaks[moment].toPrecision(3)}`, left + width / 2, top - 24);
    pen.fillStyle = "black";
    pen.fillRect(left, top, width, height);
    for (let i = 0; i < cells; i++) {
      pen.fillStyle = colours[frames[moment * cells + i]];
      pen.fillRect(
        left + scale * (across[0] - places[2 * i] - light.cell[0] / 2), top + scale * (down[0] - places[2 * i + 1] - light.cell[1] / 2),
        scale * light.cell[0] + 1, scale * light.cell[1] + 1);
    }
    const curve = cleared("profile"), at = (k) => 4 + ((SIDE - 8) * k) / (count - 1);
    curve.stroke(new Path2D(`M${heights.map((share, k) => [at(k), 66 - 62 * share]).join("L")}`));
    curve.fillStyle = "#fb8861";
    curve.fillRect(at(moment) - 1, 0, 3, 70);
    const path = between(light.paths, moment / (count - 1));
    element("time-text").textContent = `${(path / LIGHT_SPEED).toFixed(2)} ns, ${path.toFixed(2)} m of path`;
  });
  let timer = null;
  function advance() {
    slider.value = (Number(slider.value) + 1) % count;
    slider.dispatchEvent(new Event("input"));
  }
  element("play").addEventListener("click", () => {
    timer = timer ? clearInterval(timer) : setInterval(advance, 40);
    element("play").textContent = timer ? "Pause" : "Play";
  });
}

const volume = await unpack(content.volume), depths = await unpack(content.depth, Float32Array);
showVolume(volume);
showSlices(volume, depths);
await showPictures(depths);
if (content.light) await showLight(content.light);
element("wall").hidden = !content.light;
element("no-light").hidden = Boolean(content.light);
document.body.dataset.ready = "true";
