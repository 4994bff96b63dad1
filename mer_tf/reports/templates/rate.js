// The three screens, and what the pointer and the keys do there.

const $ = id => document.getElementById(id);
const player = $("player"), plane = $("plane"), total = kit.clips.length;
const unplayable = new Set(), visitors = new Set();
let view = "welcome", listener = "", order = [], at = 0, usesTab = false;

// Every change and every drawing starts from the stored sheet, so all tabs show what Save saves.
function change(edit) {
  const sheet = sheetOf(listener);
  edit(sheet);
  keep(sheet);
  show();
}

function show() {
  document.body.className = view;
  for (const id of ["welcome", "task", "finish"]) $(id).hidden = id !== view;
  if (view === "welcome") showWelcome();
  else {
    const sheet = sheetOf(listener);
    for (const element of document.querySelectorAll(".listener")) element.textContent = sheet.name;
    (view === "task" ? showTask : showFinish)(sheet);
  }
  $("unkept").hidden = isKept;
}

// Buttons that are still right stay, so that a redrawing takes away no click and no focus.
function fill(id, buttons) {
  const texts = JSON.stringify(buttons.map(([text]) => text));
  if ($(id).dataset.texts === texts) return;
  $(id).dataset.texts = texts;
  $(id).replaceChildren(...buttons.map(([textContent, onclick]) =>
    Object.assign(document.createElement("button"), { textContent, onclick })));
}

const typedName = () => $("listener").value.trim().replace(/\s+/g, " ");

function showWelcome() {
  const sheet = sheetOf(typedName());
  $("start").textContent = countOf(sheet) ? "Continue" : "Start";
  $("taken").textContent = countOf(sheet)
    ? `${sheet.name} has already rated here. If that is someone else, add your surname.`
    : "Your name keeps your ratings apart from other people's, and goes into the table that you save.";
  fill("known", knownSheets().map(known => [
    `Continue as ${known.name} (${countOf(known)} of ${total} rated, ${isSaved(known) ? "saved" : "not saved"})`,
    () => begin(known.name),
  ]));
}

function showTask(sheet) {
  const clip = kit.clips[order[at]], rating = sheet.ratings[order[at]], isMissing = unplayable.has(clip.audio);
  $("place").textContent = `Clip ${at + 1} of ${total}`;
  $("name").textContent = $("name").title = clip.name;
  $("missing").hidden = !isMissing;
  $("missing").textContent = `Cannot play ${clip.audio}. Keep the folder “clips” beside this page, unpacked, and reload. Or skip this clip.`;
  $("hint").hidden = isMissing || Boolean(rating);
  $("mark").hidden = $("clear").disabled = !rating;
  if (rating) Object.assign($("mark").style, { left: `${50 + 50 * rating[0]}%`, top: `${50 - 50 * rating[1]}%` });
  $("rating").textContent = rating ? `Valence ${rating[0].toFixed(2)}, arousal ${rating[1].toFixed(2)}` : "Not rated yet";
  $("play").disabled = $("seek").disabled = isMissing;
  $("previous").disabled = at === 0;
  $("review").textContent = `Save ${countOf(sheet)} of ${total}`;
  $("next").textContent = at === total - 1 ? "Finish" : "Next";
  showPlayer();
  showArrows();
}

function showPlayer() {
  const seconds = Math.floor(player.currentTime);
  $("play").textContent = player.paused ? "Play" : "Pause";
  $("seek").value = player.currentTime / player.duration || 0;
  $("time").textContent = `0:${String(seconds).padStart(2, "0")}`;
}

function showArrows() {
  $("arrows").textContent = planeHasArrows()
    ? "The arrow keys move the mark." : "Tab to the square to mark it with the arrow keys.";
}

function showFinish(sheet) {
  const gaps = order.flatMap((index, place) => sheet.ratings[index] ? [] : [place]);
  const note = place => unplayable.has(kit.clips[order[place]].audio) ? " (cannot be played)" : "";
  $("count").textContent = `${countOf(sheet)} of ${total} clips`;
  $("gaps").hidden = !gaps.length;
  fill("unrated", gaps.map(place => [`Clip ${place + 1}${note(place)}`, () => goTo(place)]));
  $("save").disabled = !countOf(sheet);
  $("saved").className = isSaved(sheet) ? "notes" : "notes warning";
  $("saved").textContent = isSaved(sheet) ? `Saved among your downloads as ${sheet.saved.file}`
    : !countOf(sheet) ? "There is nothing to save yet."
    : sheet.saved ? "Your ratings have changed since you saved them. Save them again."
    : "Your ratings are not saved yet. Save them to finish.";
  $("then").hidden = !isSaved(sheet);
  $("few").hidden = countOf(sheet) >= kit.least;
  $("where").textContent = $("moved").checked
    ? "Otherwise open a terminal inside the music folder, and run:" : "Otherwise run this, in any folder:";
  if (isSaved(sheet)) $("command").textContent = commandFor(sheet, $("everyone").checked, $("moved").checked);
}

function turnTo(next) {
  view = next;
  player.pause();
  show();
  scrollTo(0, 0);
  $({ welcome: "listener", task: "play", finish: "save" }[view]).focus({ preventScroll: true });
}

function begin(name) {
  if (!name) return;
  visitors.add(listener = name);
  order = orderOf(name);
  $("listener").value = "";
  select(sheetOf(name).at);
  turnTo("task");
}

function select(place) {
  at = place;
  player.src = kit.clips[order[at]].audio;
  change(sheet => { sheet.at = at; });
}

function goTo(place) {
  if (place < 0) return;
  if (place === total) return turnTo("finish");
  select(place);
  turnTo("task");
  play();
}

// A browser may refuse to play without a click, and a clip that fails is reported by its `error` event.
function play() {
  player.play().catch(() => {});
  steer();
}

function steer() {
  plane.focus({ preventScroll: true });
}

// Where the page can scroll, the arrows do that, unless the listener went to the plane with Tab.
function planeHasArrows() {
  const canScroll = document.documentElement.scrollHeight > innerHeight + 1;
  return document.activeElement === plane && (usesTab || !canScroll);
}

function rate(...pair) {
  if (unplayable.has(kit.clips[order[at]].audio)) return;
  const rating = pair.map(value => Math.round(100 * Math.max(-1, Math.min(1, value))) / 100);
  change(sheet => { sheet.ratings[order[at]] = rating; });
}

function nudge(right, up) {
  const [valence, arousal] = sheetOf(listener).ratings[order[at]] || [0, 0];
  rate(valence + right / 10, arousal + up / 10);
}

function point(event) {
  const box = plane.getBoundingClientRect();
  rate(2 * (event.clientX - box.left) / box.width - 1, 1 - 2 * (event.clientY - box.top) / box.height);
}

function save() {
  if (countOf(sheetOf(listener))) change(download);
  if (view !== "finish") turnTo("finish");
}

const actions = {
  play: () => { player.paused ? play() : player.pause(); steer(); },
  clear: () => { change(sheet => delete sheet.ratings[order[at]]); steer(); },
  previous: () => goTo(at - 1),
  next: () => goTo(at + 1),
  return: () => turnTo("task"),
  change: () => turnTo("welcome"),
  leave: () => turnTo("welcome"),
  review: save,
  save,
};
for (const [id, action] of Object.entries(actions)) $(id).onclick = action;
$("who").onsubmit = event => { event.preventDefault(); begin(typedName()); };
$("listener").oninput = $("everyone").onchange = $("moved").onchange = show;
addEventListener("storage", show);
addEventListener("focus", show);
addEventListener("beforeunload", event => {
  if ([...visitors].map(sheetOf).some(sheet => countOf(sheet) && !isSaved(sheet))) event.preventDefault();
});

player.onplay = player.onpause = player.ontimeupdate = showPlayer;
player.onerror = () => { unplayable.add(player.getAttribute("src")); show(); };
player.oncanplay = () => { if (unplayable.delete(player.getAttribute("src"))) show(); };
$("seek").oninput = () => { player.currentTime = $("seek").value * player.duration || 0; };
$("seek").onclick = steer;

plane.onpointerdown = event => {
  if (event.button || !event.isPrimary) return;
  plane.setPointerCapture(event.pointerId);
  point(event);
};
plane.onpointermove = event => { if (event.isPrimary && plane.hasPointerCapture(event.pointerId)) point(event); };
plane.onclick = steer;
plane.onfocus = plane.onblur = onresize = showArrows;
plane.onkeyup = event => { usesTab ||= event.key === "Tab"; showArrows(); };
document.onpointerdown = () => { usesTab = false; };

const arrows = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, 1], arrowdown: [0, -1] };
const keys = { " ": "play", enter: "next", n: "next", p: "previous", delete: "clear", backspace: "clear", s: "save" };
document.onkeydown = event => {
  if (view === "welcome" || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  const pressesButton = event.target.matches("button") && [" ", "enter"].includes(key);
  if (arrows[key] && planeHasArrows()) {
    event.preventDefault();
    nudge(...arrows[key]);
  } else if (keys[key] && !pressesButton && (view === "task" || key === "s")) {
    event.preventDefault();
    if (!event.repeat) actions[keys[key]]();
  } else if (pressesButton && event.repeat) event.preventDefault();
};

turnTo("welcome");
