// The list of songs, and what fills it: a search, a mood, a region, a path, or a dropped file.

import { ask, askJson, byId, clamp, colour, element } from "./common.js";
import * as gestures from "./gestures.js";
import * as plane from "./plane.js";
import * as player from "./player.js";

const LISTED = 100, BEST = 25;
const LIBRARY = "v1/library";

let service = {}, listed = [], saved = [], similarToFile = [], latest = {};

function complain(error) {
  Object.assign(byId("problem"), { textContent: error.message, hidden: false }).scrollIntoView({ block: "nearest" });
}

// Runs a task of the user's. Its `isLatest` turns false once another of its kind has begun.
async function attempt(kind, task) {
  const own = latest[kind] = {};
  if (kind !== "tip") byId("problem").hidden = true;
  await task(() => latest[kind] === own).catch(complain);
}

const find = (wish) => askJson(`${LIBRARY}/find`, wish);
const counted = (count) => `${count.toLocaleString("en")} song${count === 1 ? "" : "s"}`;

function list(heading, songs, { ids = songs.map((song) => song.id), stroke = [], isJourney = false } = {}) {
  [listed, saved] = [songs, ids];
  byId("heading").textContent = heading;
  byId("save").hidden = !songs.length;
  byId("length").hidden = !isJourney;
  byId("note").textContent = !songs.length ? "No song matches."
    : ids.length > songs.length ? `These are the first ${songs.length}. The playlist has them all.` : "";
  byId("list").replaceChildren(...songs.map((song, row) => {
    const onclick = () => song.id === player.current?.id ? player.toggle() : listen(song);
    const dot = element("i");
    dot.style.background = colour(song.valence, song.arousal);
    const names = element("span", {}, element("span", {}, song.title), element("small", {}, song.artist));
    const facts = element("small", {}, [song.mood, song.seconds && player.clock(song.seconds)].filter(Boolean).join(" · "));
    return element("li", {}, element("button", { onclick, title: song.file, tabIndex: row ? -1 : 0 }, dot, names, facts));
  }));
  byId("list").scrollTop = 0;
  document.body.classList.toggle("searching", byId("search").value.trim() !== "");
  const points = songs.map((song) => [song.valence, song.arousal]);
  Object.assign(plane.marks, { listed: plane.marks.isClosed && stroke.length ? [] : points, stroke, isJourney });
  plane.redrawMarks();
  markCurrent();
}

function search(heading, wish, options) {
  if (!wish.title) byId("search").value = "";
  if (!wish.emotion) byId("emotion").value = "";
  return attempt("list", async (isLatest) => {
    const songs = await find({ count: BEST, ...wish });
    if (!isLatest()) return;
    list(heading, songs, options);
    if (wish.like) byId("list").firstChild?.scrollIntoView({ block: "nearest" });
  });
}

function markCurrent() {
  listed.forEach((song, i) => { byId("list").children[i].firstChild.ariaCurrent = song.id === player.current?.id; });
  byId("next").hidden = !listed.length;
}

function listen(song) {
  const address = `${LIBRARY}/songs/${song.id}`;
  attempt("song", async () => player.follow(song, await askJson(`${address}/timeline`)));
  player.play(song, `${address}/audio`, () => ask(`${address}/audio?format=flac`), complain);
  byId("similar").hidden = false;
  markCurrent();
}

const placeInList = () => listed.findIndex((song) => song.id === player.current.id);
const showSimilar = (song) => song.id ? search(`Like ${song.title}`, { like: song.id }) : list(`Like ${song.title}`, similarToFile);

function open(file) {
  attempt("song", async (isLatest) => {
    if (file.size > service.max_megabytes * 1e6) throw new Error(`${file.name}: is over the limit of ${service.max_megabytes} MB.`);
    const before = byId("heading").textContent;
    byId("heading").textContent = `Listening to ${file.name}…`;
    const found = await askJson("v1/analyse", file)
      .catch((error) => { throw new Error(`${file.name}: ${error.message}`); })
      .finally(() => { byId("heading").textContent = before; });
    if (!isLatest()) return;
    const song = { ...found.song, title: file.name };
    similarToFile = found.similar;
    player.play(song, file, () => ask("v1/flac", file), complain);
    player.follow(song, found.timeline);
    byId("similar").hidden = !similarToFile.length;
    if (similarToFile.length) showSimilar(song);
    markCurrent();
    if (song.reason) throw new Error(`${file.name}: ${song.reason.split(";")[0]}.`);
  });
}

function acceptFiles() {
  byId("open").onclick = () => byId("file").click();
  byId("file").onchange = ({ target }) => {
    if (target.files.length) open(target.files[0]);
    target.value = "";
  };
  ondragover = (event) => {
    event.preventDefault();
    byId("drop").hidden = !event.dataTransfer.types.includes("Files");
  };
  ondragleave = () => { byId("drop").hidden = true; };
  ondrop = (event) => {
    event.preventDefault();
    byId("drop").hidden = true;
    if (event.dataTransfer.files.length) open(event.dataTransfer.files[0]);
  };
}

function showTip(near) {
  const tip = byId("tip");
  if (near && String(near.point) === String(plane.marks.hovered)) return;
  [plane.marks.hovered, tip.hidden] = [near?.point, true];
  plane.redrawMarks();
  attempt("tip", async (isLatest) => {
    await new Promise((done) => setTimeout(done, 80));
    const [song] = near && isLatest() ? await find({ ids: [near.id] }) : [];
    if (!song || !isLatest()) return;
    Object.assign(tip, { textContent: [song.title, song.artist].filter(Boolean).join(" · "), hidden: false }).style.left = 0;
    const [x, y] = plane.toScreen(near.point);
    tip.style.left = `${clamp(x - tip.offsetWidth / 2, 4, plane.box.clientWidth - tip.offsetWidth - 4)}px`;
    tip.style.top = `${y > 50 ? y - 44 : y + 16}px`;
  });
}

async function showLibrary() {
  const columns = await askJson(`${LIBRARY}/plane`);
  plane.show(columns);
  gestures.enable();
  for (const id of ["search", "tools", "wishes"]) byId(id).hidden = false;
  const everything = () => {
    const some = columns.id.filter((_, i) => i % Math.ceil(columns.id.length / BEST) === 0);
    return attempt("list", async (isLatest) => {
      const songs = await find({ ids: some, count: BEST });
      if (!isLatest()) return;
      list(`${counted(columns.id.length)} in your library`, songs);
      byId("save").hidden = true;
      plane.marks.listed = [];
    });
  };
  const on = (name, act) => plane.box.addEventListener(name, (event) => act(event.detail));
  let drawnPath;
  const journey = (path) => {
    [drawnPath, plane.marks.isClosed] = [path, false];
    search("A journey", { path, count: clamp(Math.round(byId("count").value), 2, 200) }, { stroke: path, isJourney: true });
  };
  on("hover", showTip);
  on("path", journey);
  on("pick", (near) => near && attempt("song", async (isLatest) => {
    const [song] = await find({ ids: [near.id] });
    if (!song) throw new Error("That song has left the library. Load the page again.");
    if (isLatest()) listen(song);
  }));
  on("region", (stroke) => {
    const ids = plane.inside(stroke);
    search(`${counted(ids.length)} in this region`, { ids: ids.slice(0, LISTED), count: LISTED }, { ids, stroke });
  });
  byId("count").onchange = () => journey(drawnPath);
  // The list is one stop for the Tab key.
  byId("list").onkeydown = (event) => {
    const beside = { ArrowDown: "nextSibling", ArrowUp: "previousSibling" }[event.key];
    const button = beside && event.target.parentNode[beside]?.firstChild;
    if (!button) return;
    event.preventDefault();
    [event.target.tabIndex, button.tabIndex] = [-1, 0];
    button.focus();
  };
  let typing;
  byId("search").oninput = ({ target: { value } }) => {
    clearTimeout(typing);
    typing = setTimeout(() => value.trim() ? search(`Found for “${value}”`, { title: value, count: LISTED }) : everything(), 150);
  };
  for (const button of document.querySelectorAll("[data-mood]")) {
    button.onclick = () => search(`The most ${button.dataset.mood}`, { mood: button.dataset.mood });
  }
  byId("emotion").onchange = ({ target: { value } }) => value && search(`The most ${value.replace("_", " ")}`, { emotion: value });
  byId("emotion").append(...service.emotions.map((name) => new Option(name.replace("_", " "), name)));
  byId("emotion").hidden = !service.emotions.length;
  byId("save").onclick = () => attempt("save", async () => {
    const href = URL.createObjectURL(await (await ask(`${LIBRARY}/playlist`, { ids: saved })).blob());
    element("a", { href, download: "playlist.m3u8" }).click();
  });
  await everything();
}

byId("similar").onclick = () => showSimilar(player.current);
byId("next").onclick = () => listen(listed[(placeInList() + 1) % listed.length]);
player.audio.onended = () => { if (placeInList() >= 0 && listed[placeInList() + 1]) byId("next").click(); };
attempt("start", async () => {
  service = await askJson("healthz");
  player.emotions.push(...service.emotions);
  acceptFiles();
  if (service.library) return showLibrary();
  byId("heading").textContent = "Drop in a song";
  byId("note").textContent = "It is scored on this server, and not kept. To see all your music here, run mer-tf scan on its folder, and start the server again.";
});
