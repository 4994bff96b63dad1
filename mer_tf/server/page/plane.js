// The plane: where the songs lie, the view of it, and drawing both.

import { byId, channels, clamp, colour, eachFrame, surface } from "./common.js";

const MOST_CIRCLES = 2500; // More songs in view are drawn straight into pixels.
const CORNERS = [["Tense", -1, 1], ["Happy", 1, 1], ["Sad", -1, -1], ["Calm", 1, -1]];

export const box = byId("plane");
let songs = { id: [], valence: [], arousal: [] }, tints = new Uint32Array(), reach = 1, image = null;
const view = { valence: 0, arousal: 0, zoom: 1 };

// What lies over the songs. A point is [valence, arousal].
export const marks = { listed: [], isJourney: false, stroke: [], isClosed: false, cursor: null, hovered: null, playing: null, trail: [] };

export function show(columns) {
  songs = columns;
  tints = Uint32Array.from(songs.id, (_, i) => {
    const [red, green, blue] = channels(songs.valence[i], songs.arousal[i]);
    return red | green << 8 | blue << 16;
  });
  const furthest = songs.id.reduce((most, _, i) => Math.max(most, Math.abs(songs.valence[i]), Math.abs(songs.arousal[i])), 0);
  reach = furthest ? Math.max(0.7, 1.1 * furthest) : 1;
  redraw();
}

const scales = () => [box.clientWidth, box.clientHeight].map((size) => view.zoom * size / 2 / reach);

export function toScreen([valence, arousal]) {
  const [across, down] = scales();
  return [box.clientWidth / 2 + (valence - view.valence) * across, box.clientHeight / 2 - (arousal - view.arousal) * down];
}

export function toPlane([x, y]) {
  const [across, down] = scales();
  const point = [view.valence + (x - box.clientWidth / 2) / across, view.arousal - (y - box.clientHeight / 2) / down];
  return point.map((value) => clamp(value, -1, 1));
}

export function pan(right, down) {
  const [across, upward] = scales(), room = reach * (1 - 1 / view.zoom);
  view.valence = clamp(view.valence - right / across, -room, room);
  view.arousal = clamp(view.arousal + down / upward, -room, room);
  redraw();
}

export function zoom(factor, around = [box.clientWidth / 2, box.clientHeight / 2]) {
  const fixed = toPlane(around);
  view.zoom = clamp(view.zoom * factor, 1, 200);
  const [x, y] = toScreen(fixed);
  pan(around[0] - x, around[1] - y);
}

// The song nearest to a point, if it lies within so many pixels.
export function nearest([valence, arousal], pixels = Infinity) {
  const [across, down] = scales();
  let best = -1, least = pixels ** 2;
  for (let i = 0; i < songs.id.length; i++) {
    const distance = ((songs.valence[i] - valence) * across) ** 2 + ((songs.arousal[i] - arousal) * down) ** 2;
    if (distance < least) [best, least] = [i, distance];
  }
  return best < 0 ? null : { id: songs.id[best], point: [songs.valence[best], songs.arousal[best]] };
}

// The ids of the songs in a polygon, from the quietest to the most excited.
export function inside(polygon) {
  const found = [];
  for (let i = 0; i < songs.id.length; i++) {
    const x = songs.valence[i], y = songs.arousal[i];
    let isInside = false;
    for (let k = 0, before = polygon.at(-1); k < polygon.length; before = polygon[k++]) {
      const corner = polygon[k];
      if ((corner[1] > y) === (before[1] > y)) continue;
      if (x < corner[0] + (before[0] - corner[0]) * (y - corner[1]) / (before[1] - corner[1])) isInside = !isInside;
    }
    if (isInside) found.push(i);
  }
  return found.sort((a, b) => songs.arousal[a] - songs.arousal[b]).map((i) => songs.id[i]);
}

function drawSongs() {
  const { pen, width, height, ratio } = surface(byId("dots"));
  const [across, down] = scales(), [left, top] = toScreen([0, 0]), visible = [];
  for (let i = 0; i < songs.id.length; i++) {
    const x = left + songs.valence[i] * across, y = top - songs.arousal[i] * down;
    if (x >= 0 && x < width && y >= 0 && y < height) visible.push(i);
  }
  if (visible.length <= MOST_CIRCLES) {
    const radius = clamp(Math.sqrt(width * height / visible.length) / 5.5, 2, 6);
    for (const i of visible) {
      pen.fillStyle = colour(songs.valence[i], songs.arousal[i], 0.8);
      circle(pen, left + songs.valence[i] * across, top - songs.arousal[i] * down, radius).fill();
    }
    return;
  }
  const { width: columns, height: rows } = pen.canvas;
  if (image?.width !== columns || image?.height !== rows) image = new ImageData(columns, rows);
  const pixels = new Uint32Array(image.data.buffer).fill(0), room = width * height / visible.length;
  const size = Math.round(ratio * (room > 50 ? 3 : room > 3 ? 2 : 1)), alpha = clamp(Math.round(14 * room), 50, 190);
  for (const i of visible) {
    const x = Math.min(columns - size, (left + songs.valence[i] * across) * ratio | 0);
    const y = Math.min(rows - size, (top - songs.arousal[i] * down) * ratio | 0);
    for (let row = y; row < y + size; row++) {
      for (let at = row * columns + x, end = at + size; at < end; at++) {
        const before = pixels[at] >>> 24;
        pixels[at] = tints[i] | before + ((255 - before) * alpha >> 8) << 24;
      }
    }
  }
  pen.putImageData(image, 0, 0);
}

function circle(pen, x, y, radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  return pen;
}

function line(pen, points, style, width) {
  Object.assign(pen, { strokeStyle: style, lineWidth: width }).beginPath();
  for (const point of points) pen.lineTo(...toScreen(point));
  return pen;
}

function dot(pen, point, radius, rim = "#fff") {
  Object.assign(pen, { fillStyle: colour(...point), strokeStyle: rim, lineWidth: 2 });
  circle(pen, ...toScreen(point), radius).fill();
  pen.stroke();
}

function drawAxes(pen, width, height) {
  line(pen, [[-2, 0], [2, 0]], "#ffffff26", 1).stroke();
  line(pen, [[0, -2], [0, 2]], "#ffffff26", 1).stroke();
  const label = (text, right, up) => {
    pen.textAlign = ["left", "center", "right"][right + 1];
    pen.fillText(text, width / 2 + right * (width / 2 - 14), height / 2 - (up ? up * (height / 2 - 18) : 11));
  };
  Object.assign(pen, { textBaseline: "middle", font: "12px system-ui, sans-serif", fillStyle: "#b8bdd6", shadowColor: "#0c0e17", shadowBlur: 4 });
  for (const end of [["negative", -1, 0], ["positive", 1, 0], ["excited", 0, 1], ["quiet", 0, -1]]) label(...end);
  pen.font = "600 16px system-ui, sans-serif";
  for (const [mood, right, up] of CORNERS) {
    // Zoomed in, a corner of the view may lie in another quadrant.
    const [valence, arousal] = toPlane([(1 + right) * width / 2, (1 - up) * height / 2]);
    pen.fillStyle = colour(right, up);
    if (valence * right > 0 && arousal * up > 0) label(mood, right, up);
  }
  pen.shadowBlur = 0;
}

function drawMarks() {
  const { pen, width, height } = surface(byId("marks"));
  drawAxes(pen, width, height);
  line(pen, marks.stroke, "#ffffff90", 2);
  if (marks.isClosed) {
    pen.closePath();
    Object.assign(pen, { fillStyle: "#ffffff18" }).fill();
  }
  pen.setLineDash([2, 6]);
  pen.stroke();
  pen.setLineDash([]);
  if (marks.isJourney) line(pen, marks.listed, "#fff", 1.5).stroke();
  for (const point of marks.listed) dot(pen, point, 5);
  if (marks.hovered) dot(pen, marks.hovered, 8);
  if (marks.playing) dot(pen, marks.playing, 9);
  marks.trail.forEach((point, i, all) => line(pen, all.slice(i, i + 2), `rgb(255 255 255 / ${(i + 1) / all.length})`, 3).stroke());
  if (marks.trail.length) circle(Object.assign(pen, { fillStyle: "#fff" }), ...toScreen(marks.trail.at(-1)), 5).fill();
  if (marks.cursor) circle(Object.assign(pen, { strokeStyle: "#fff", lineWidth: 2 }), ...toScreen(marks.cursor), 13).stroke();
}

export const redrawMarks = eachFrame(drawMarks);
const redraw = eachFrame(() => { drawSongs(); drawMarks(); });
new ResizeObserver(redraw).observe(box);
