// Plain canvases with axes in metres, so that a page needs neither WebGL nor a network.
const element = (id) => document.getElementById(id);
const content = JSON.parse(element("content").textContent);
const SIDE = 640, INK = "#aab3c2", MARK = "#5ee0ff";
const decoded = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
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

// Writes a label unless it would touch one of those before it.
function labeller(pen) {
  const boxes = [];
  return (text, x, y) => {
    const half = pen.measureText(text).width / 2 + 4;
    if (boxes.some(([u, v, other]) => Math.abs(u - x) < half + other && Math.abs(v - y) < 20)) return;
    boxes.push([x, y, half]);
    pen.fillText(text, x, y);
  };
}

// Draws axes in metres, and returns the box inside them: left, top, width and height.
function framed(pen, across, down, name = "y") {
  const scale = (SIDE - 150) / Math.max(length(across), length(down)), write = labeller(pen);
  const [width, height] = [length(across) * scale, length(down) * scale];
  const [left, top] = [72 + (SIDE - 150 - width) / 2, (SIDE - 30 - height) / 2];
  write("x (m)", left + width / 2, top + height + 48);
  write(`${name} (m)`, left - 32, top - 24);
  for (const [text, share] of ticks(across, clamp(width / 70, 1.5, 6))) {
    pen.fillRect(left + share * width, top + height, 1, 6);
    write(text, left + share * width, top + height + 22);
  }
  for (const [text, share] of ticks(down, clamp(height / 40, 1.5, 6))) {
    pen.fillRect(left - 6, top + share * height, 6, 1);
    write(text, left - 32, top + share * height);
  }
  return [left, top, width, height];
}

