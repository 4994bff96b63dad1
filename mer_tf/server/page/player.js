// The player: a song's sound, and its timeline moving along below and on the plane.

import { byId, eachFrame, surface } from "./common.js";
import { marks, redrawMarks } from "./plane.js";

const TRAIL_STEPS = 30, PEAK_SECONDS = 15;
const CURVES = { valence: "#43e0b8", arousal: "#ff6b81" };

export const audio = byId("audio");
export let current = null;
let timeline = null, otherSound = null, report = null;

export const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
export const emotions = []; // The names that the model has.

// `sound` is an address or a file. `converted` asks for one that every browser plays.
export function play(song, sound, converted, onProblem) {
  [current, timeline, otherSound, report] = [song, null, converted, onProblem];
  const strongest = emotions.filter((name) => song[name] !== null).sort((a, b) => song[b] - song[a]).slice(0, 2);
  const feeling = [song.mood, ...strongest].filter(Boolean).join(", ").replaceAll("_", " ");
  byId("title").textContent = byId("title").title = song.title;
  byId("about").textContent = byId("about").title = [song.artist, feeling].filter(Boolean).join(" · ");
  byId("peak").hidden = !song.mood || song.peak_start === null;
  byId("player").hidden = false;
  marks.playing = song.mood ? [song.valence, song.arousal] : null;
  start(sound);
  redraw();
}

export function follow(song, steps) {
  if (song === current) timeline = steps;
  redraw();
}

function start(sound) {
  URL.revokeObjectURL(audio.src);
  audio.src = sound instanceof Blob ? URL.createObjectURL(sound) : sound;
  resume();
}

// A refusal is either an error event too, or means that another song has begun.
const resume = () => audio.play().catch(() => {});

audio.onerror = async () => {
  const [song, convert] = [current, otherSound];
  otherSound = null;
  try {
    if (!convert) throw new Error("This browser cannot play it.");
    const sound = await (await convert()).blob();
    if (song === current) start(sound);
  } catch (error) {
    report(new Error(`${song.title}: ${error.message}`));
  }
};

function drawCurves(pen, width, height, seconds) {
  const across = (time) => time / seconds * width;
  const furthest = Object.keys(CURVES).flatMap((axis) => timeline[axis]).reduce((most, x) => Math.max(most, Math.abs(x)), 0.3);
  pen.fillStyle = "#ffffff10";
  if (current.mood) pen.fillRect(across(current.peak_start), 0, across(PEAK_SECONDS), height);
  pen.fillRect(0, height / 2, width, 1);
  for (const [axis, strokeStyle] of Object.entries(CURVES)) {
    Object.assign(pen, { strokeStyle, lineWidth: 2 }).beginPath();
    timeline[axis].forEach((value, i, all) => {
      if (value === null) return;
      pen[all[i - 1] === null ? "moveTo" : "lineTo"](across(timeline.time[i]), height / 2 - value / furthest * (height / 2 - 3));
    });
    pen.stroke();
  }
}

const redraw = eachFrame(() => {
  if (!current) return;
  const { pen, width, height } = surface(byId("timeline"));
  const now = audio.currentTime, seconds = timeline?.time.at(-1) ?? (audio.duration || 1), x = now / seconds * width;
  marks.trail = [];
  if (timeline) {
    drawCurves(pen, width, height, seconds);
    const last = Math.min(Math.floor(2 * now), timeline.time.length - 1);
    for (let i = Math.max(0, last - TRAIL_STEPS); i <= last; i++) {
      if ((timeline.valence[i] ?? null) !== null) marks.trail.push([timeline.valence[i], timeline.arousal[i]]);
    }
  }
  Object.assign(pen, { fillStyle: "#15182770" }).fillRect(x, 0, width, height);
  Object.assign(pen, { fillStyle: "#fff" }).fillRect(x - 1, 0, 2, height);
  Object.assign(byId("seek"), { max: seconds, value: now, ariaValueText: clock(now) });
  byId("clock").textContent = `${clock(now)} / ${clock(seconds)}`;
  byId("play").ariaLabel = audio.paused ? "Play" : "Pause";
  redrawMarks();
});

audio.ontimeupdate = audio.onplay = audio.onpause = audio.onseeking = redraw;
new ResizeObserver(redraw).observe(byId("timeline"));
export const toggle = () => audio.paused ? resume() : audio.pause();
byId("play").onclick = toggle;
byId("seek").oninput = (event) => { audio.currentTime = event.target.value; };
byId("peak").onclick = () => {
  audio.currentTime = current.peak_start;
  resume();
};
