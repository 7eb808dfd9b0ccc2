// Shows what page.py packed. It draws on plain canvases, so it needs neither WebGL nor a network.
const element = (id) => document.getElementById(id);
const content = JSON.parse(element("content").textContent);
const [xEnds, yEnds, zEnds] = content.extent;
const SIDE = 640, INK = "#aab3c2", LIGHT_SPEED = 0.299792458; // metres a nanosecond

async function unpack(packed, Type = Uint8Array) {
  if (!packed) return null;
  const bytes = Uint8Array.from(atob(packed.bytes), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return Object.assign(new Type(await new Response(stream).arrayBuffer()), { shape: packed.shape });
}

const [grey, magma, viridis] = await Promise.all(
  ["gray", "magma", "viridis_r"].map((name) => unpack(content.palettes[name], Uint32Array)),
);
const between = ([first, last], share) => first + (last - first) * share;
const length = ([first, last]) => Math.abs(last - first);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

// Round values within two ends, each with its share of the way from the first.
function ticks([first, last], most = 6) {
  const rough = length([first, last]) / most, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const marks = [];
  for (let k = Math.ceil(Math.min(first, last) / step); k * step <= Math.max(first, last); k++) {
    marks.push([String(Number((k * step).toPrecision(6))), (k * step - first) / (last - first)]);
  }
  return marks;
}

function cleared(id) {
  const pen = element(id).getContext("2d");
  pen.reset();
  return Object.assign(pen, {
    font: "18px system-ui, sans-serif", textAlign: "center", textBaseline: "middle",
    fillStyle: INK, strokeStyle: INK, imageSmoothingEnabled: false,
  });
}

function bitmap(width, height, colourAt) {
  const pixels = new ImageData(width, height), words = new Uint32Array(pixels.data.buffer);
  for (let index = 0; index < words.length; index++) words[index] = colourAt(index);
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

// Draws axes in metres, and returns the box inside them: left, top, width and height.
function framed(pen, across = xEnds, down = yEnds) {
  const scale = (SIDE - 150) / Math.max(length(across), length(down));
  const [width, height] = [length(across) * scale, length(down) * scale];
  const [left, top] = [72 + (SIDE - 150 - width) / 2, (SIDE - 30 - height) / 2];
  for (const [text, share] of ticks(across)) {
    pen.fillRect(left + share * width, top + height, 1, 6);
    pen.fillText(text, left + share * width, top + height + 20);
  }
  for (const [text, share] of ticks(down)) {
    pen.fillRect(left - 6, top + share * height, 6, 1);
    pen.fillText(text, left - 32, top + share * height);
  }
  pen.fillText("x (m)", left + width / 2, top + height + 48);
  pen.fillText("y (m)", left - 32, top - 24);
  return [left, top, width, height];
}

function showMap(id, [rows, columns], colourAt) {
  const pen = cleared(id), box = framed(pen);
  pen.drawImage(bitmap(columns, rows, colourAt), ...box);
  return [pen, box];
}

// Calls `update` with a slider's value, now and whenever it moves.
function follow(id, update) {
  element(id).addEventListener("input", () => update(Number(element(id).value)));
  update(Number(element(id).value));
}

async function showPictures() {
  const [image, colour] = await Promise.all([content.image, content.colour].map((each) => unpack(each)));
  const depth = await unpack(content.depth, Float32Array);
  const maps = await Promise.all(
    Object.entries(content.maps).map(async ([name, map]) => [name, await unpack(map, Float32Array)]),
  );
  const [rows, columns] = image.shape, [near, far] = content.depthRange;
  showMap("image", image.shape, (i) =>
    colour ? 0xff000000 | (colour[3 * i + 2] << 16) | (colour[3 * i + 1] << 8) | colour[3 * i] : grey[image[i]]);
  const [pen, [left, top, width, height]] = showMap("depth", image.shape, (i) =>
    Number.isNaN(depth[i]) ? grey[0] : viridis[clamp(Math.round((255 * (depth[i] - near)) / (far - near)), 0, 255)]);
  pen.drawImage(bitmap(1, 256, (i) => viridis[255 - i]), left + width + 8, top, 14, height);
  for (const [text, share] of ticks([far, near])) pen.fillText(text, left + width + 48, top + share * height);
  pen.fillText("z (m)", left + width + 40, top - 24);
  const shaded = await unpack(content.shaded), normals = await unpack(content.normals, Float32Array);
  if (shaded) {
    element("surface").hidden = false;
    showMap("shaded", image.shape, (i) => grey[shaded[i]]);
  }

  function describe(event) {
    const scale = SIDE / event.target.clientWidth;
    const column = Math.floor(((event.offsetX * scale - left) / width) * columns);
    const row = Math.floor(((event.offsetY * scale - top) / height) * rows);
    let text = "";
    if (column >= 0 && column < columns && row >= 0 && row < rows) {
      const i = row * columns + column;
      const [x, y] = [between(xEnds, (column + 0.5) / columns), between(yEnds, (row + 0.5) / rows)];
      text = Number.isNaN(depth[i]) ? "No surface" : `Distance ${depth[i].toFixed(3)} m`;
      text += ` at x ${x.toFixed(2)}, y ${y.toFixed(2)}`;
      for (const [name, map] of maps) text += `; ${name} ${map[i].toFixed(2)}`;
      if (normals && !Number.isNaN(depth[i])) text += `; normal (${[0, 1, 2].map((k) => normals[3 * i + k].toFixed(2)).join(", ")})`;
    }
    for (const id of pictures) element(`${id}-text`).textContent = text;
  }
  const pictures = ["image", "depth", "shaded"];
  for (const id of pictures) element(id).addEventListener("pointermove", describe);
}

function showSlices(volume) {
  const [count, rows, columns] = volume.shape, brightest = volume.indexOf(255);
  Object.assign(element("slice"), { max: count - 1, value: Math.floor(Math.max(brightest, 0) / (rows * columns)) });
  follow("slice", (slice) => {
    showMap("slices", [rows, columns], (i) => magma[volume[slice * rows * columns + i]]);
    element("slice-text").textContent = `${between(zEnds, (slice + 0.5) / count).toFixed(3)} m`;
  });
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
      const write = (text, share, gap) => pen.fillText(text, ...edge(share).map((value, k) => value + (gap * outward[k]) / reach));
      for (const [text, share] of ticks(ends, clamp(room / 55, 1.5, 5))) write(text, share, 24);
      write(`${"xyz"[axis]} (m)`, 0.5, 68);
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
  canvas.addEventListener("dblclick", () => redraw(Object.assign(camera, { yaw: 0, pitch: 0, zoom: 1 })));
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    redraw((camera.zoom = clamp(camera.zoom * 1.1 ** -Math.sign(event.deltaY), 0.5, 6)));
  });
  canvas.addEventListener("keydown", (event) => {
    const way = { ArrowLeft: [-0.1, 0], ArrowRight: [0.1, 0], ArrowUp: [0, -0.1], ArrowDown: [0, 0.1] }[event.key];
    if (!way) return;
    event.preventDefault();
    turn(...way);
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

const volume = await unpack(content.volume);
showVolume(volume);
showSlices(volume);
await showPictures();
if (content.light) await showLight(content.light);
element("wall").hidden = !content.light;
document.body.dataset.ready = "true";
