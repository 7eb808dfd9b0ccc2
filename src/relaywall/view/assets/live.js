// Asks live.py for the newest frame, again and again.
const picture = ({ shape: [rows, columns], bytes }) => {
  const levels = decoded(bytes);
  return bitmap(columns, rows, (i) => 0xff000000 | (levels[i] * 0x10101));
};
// The view from above only ever grows, so that a track does not jump about.
const across = [...content.wall], ahead = [content.size, 0];

function showTop({ extent: [xEnds, , zEnds], top, trail, targets }) {
  const margin = content.size / 5;
  const corners = targets ? trail.flatMap(([x, z]) => [[x - margin, z], [x + margin, z + margin]]) : [[xEnds[0], zEnds[1]], [xEnds[1], 0]];
  for (const [x, z] of corners) [across[0], across[1], ahead[0]] = [Math.max(across[0], x), Math.min(across[1], x), Math.max(ahead[0], z)];
  const pen = cleared("top"), [left, upper, width, height] = framed(pen, across, ahead, "z"), scale = width / length(across);
  const at = ([x, z]) => [left + scale * (across[0] - x), upper + scale * (ahead[0] - z)];
  pen.rect(left, upper, width, height);
  pen.clip();
  pen.fillStyle = "black";
  pen.fill();
  pen.drawImage(picture(top), ...at([xEnds[0], zEnds[1]]), scale * length(xEnds), scale * length(zEnds));
  pen.fillStyle = INK;
  pen.fillRect(at([content.wall[0], 0])[0], upper + height - 5, scale * length(content.wall), 5);
  pen.fillText("wall", at([between(content.wall, 0.5), 0])[0], upper + height - 18);
  Object.assign(pen, { fillStyle: MARK, strokeStyle: MARK, lineWidth: 2 });
  for (const place of trail) pen.fillRect(...at(place).map((value) => value - 1), 3, 3);
  for (const { id, place: [x, , z], outline } of targets || []) {
    pen.stroke(new Path2D(`M${outline.map(at).join("L")}`));
    pen.fillText(id, ...at([x, z]).map((value) => value - 18));
  }
  const listed = (targets || []).map(({ id, place }) => `Target ${id} at (${place.map((k) => k.toFixed(2)).join(", ")}) m`);
  element("top-text").textContent = targets ? listed.join("; ") || "No target" : "";
}

function show(state) {
  const pen = cleared("image");
  pen.drawImage(picture(state.image), ...framed(pen, ...state.extent.slice(0, 2)));
  element("image-text").textContent = state.depth === null ? "Nothing in focus" : `A surface at ${state.depth.toFixed(2)} m`;
  showTop(state);
  const lag = state.dropped ? `; ${state.dropped} dropped, since solving lags` : "";
  element("progress").textContent = `Frame ${state.frame + 1} of ${content.frames}, at ${state.rate.toFixed(1)} a second${lag}`;
}

for (let shown = -1, state = {}; !state.ended; await new Promise((done) => setTimeout(done, 30))) {
  state = await fetch("state").then((answer) => answer.json(), () => ({ ended: "The command has stopped." }));
  if (state.frame > shown) show(state);
  shown = state.frame ?? shown;
  element("verdict").textContent = state.ended ?? "";
}
document.body.dataset.ended = "true";
