// What a mouse, a finger or the keyboard does on the plane. The result is an event on its box.

import { byId, clamp, element } from "./common.js";
import { box, marks, nearest, pan, redrawMarks, toPlane, toScreen, zoom } from "./plane.js";

const HINTS = {
  listen: ["Click a song to hear it. Drag to move, and scroll or pinch to zoom.", "Arrows move, Enter plays, + and − zoom."],
  region: ["Draw around the songs that you want.", "Arrows move, Space sets a corner, Enter ends."],
  path: ["Draw from where the playlist should begin to where it should end.", "Arrows move, Space sets a point, Enter ends."],
};
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const CLICK_PIXELS = 6, REACH_PIXELS = 28;

let tool = "listen", travelled = 0, isDrawing = false;
const pointers = new Map();
const tell = (name, detail) => box.dispatchEvent(new CustomEvent(name, { detail }));
const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

function placeOf(event) {
  const { left, top } = box.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

function choose(name) {
  [tool, isDrawing] = [name, false];
  for (const button of document.querySelectorAll("[data-tool]")) button.ariaPressed = button.dataset.tool === name;
  byId("hint").replaceChildren(HINTS[name][0], element("span", { className: "wide" }, ` Keys: ${HINTS[name][1]}`));
}

function extend(point) {
  if (!isDrawing) Object.assign(marks, { stroke: [], isClosed: tool === "region" });
  isDrawing = true;
  if (!marks.stroke.length || apart(toScreen(marks.stroke.at(-1)), toScreen(point)) > CLICK_PIXELS) marks.stroke.push(point);
  redrawMarks();
}

// A stroke that is too short for a region or a path counts as a click.
function finish(point, pixels) {
  if (isDrawing && marks.stroke.length > (tool === "region" ? 2 : 1)) tell(tool, marks.stroke);
  else if (travelled < CLICK_PIXELS) tell("pick", nearest(point, pixels));
  isDrawing = false;
}

function move(event) {
  const place = placeOf(event), before = pointers.get(event.pointerId);
  if (!before) return tell("hover", nearest(toPlane(place), REACH_PIXELS));
  pointers.set(event.pointerId, place);
  travelled += apart(place, before);
  const other = [...pointers.values()].find((x) => x !== place);
  if (other) zoom(apart(place, other) / (apart(before, other) || 1), other);
  else if (tool === "listen") pan(place[0] - before[0], place[1] - before[1]);
  else if (isDrawing) extend(toPlane(place));
}

function press(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const [cursor, arrow] = [marks.cursor ?? toPlane([box.clientWidth / 2, box.clientHeight / 2]), ARROWS[event.key]];
  marks.cursor = cursor;
  travelled = 0;
  if (arrow) {
    const wanted = toScreen(cursor).map((x, i) => x + arrow[i] * (event.shiftKey ? 60 : 12));
    const kept = [clamp(wanted[0], 0, box.clientWidth), clamp(wanted[1], 0, box.clientHeight)];
    pan(kept[0] - wanted[0], kept[1] - wanted[1]);
    tell("hover", nearest(marks.cursor = toPlane(kept)));
  } else if ("+=-".includes(event.key)) zoom(event.key === "-" ? 1 / 1.5 : 1.5, toScreen(cursor));
  else if (event.key === "Escape") [marks.stroke, isDrawing] = [[], false];
  else if (event.key === " " && tool !== "listen") extend(cursor);
  else if (event.key === "Enter" || event.key === " ") {
    if (isDrawing) extend(cursor);
    finish(cursor, Infinity);
  } else return;
  event.preventDefault();
  redrawMarks();
}

export function enable() {
  choose("listen");
  for (const button of document.querySelectorAll("[data-tool]")) {
    button.onclick = (event) => {
      choose(button.dataset.tool);
      if (!event.detail) box.focus();
    };
  }
  byId("zoom-in").onclick = () => zoom(1.6);
  byId("zoom-out").onclick = () => zoom(1 / 1.6);
  box.onpointerdown = (event) => {
    if (event.button) return;
    box.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, placeOf(event));
    [travelled, isDrawing, marks.cursor] = [pointers.size > 1 ? Infinity : 0, false, null];
    tell("hover", null);
    if (tool !== "listen" && pointers.size === 1) extend(toPlane(placeOf(event)));
  };
  box.onpointermove = move;
  box.onpointerup = (event) => { if (pointers.delete(event.pointerId)) finish(toPlane(placeOf(event)), REACH_PIXELS); };
  box.onpointercancel = (event) => pointers.delete(event.pointerId);
  box.onpointerleave = box.onblur = () => { marks.cursor = null; tell("hover", null); };
  box.onkeydown = press;
  box.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoom(Math.exp(-clamp(event.deltaY, -100, 100) / 300), placeOf(event));
  }, { passive: false });
}
