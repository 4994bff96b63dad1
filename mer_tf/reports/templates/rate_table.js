// The table that a listener saves. `mer_tf/datasets/kit_tables.py` reads its columns and its name.

const quoted = text => `"${text.replaceAll('"', '""')}"`;

function tableOf(sheet) {
  // The apostrophe keeps a spreadsheet from reading the name as a formula.
  const listener = quoted(sheet.name.replace(/^[=+\-@']/, "'$&"));
  const rows = kit.clips.map((clip, index) =>
    [quoted(clip.file), ...(sheet.ratings[index] || ["", ""]), clip.start, clip.end, listener, kit.id]);
  return [kit.columns, ...rows].map(row => `${row.join(",")}\n`).join("");
}

// Needs no quotes in a shell.
function fileName(name, time) {
  const words = name.match(/[\p{L}\p{M}\p{N}]+/gu) || ["listener"];
  const local = new Date(time - 60000 * new Date(time).getTimezoneOffset());
  const stamp = local.toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
  return `ratings-${[...words.join("-")].slice(0, 40).join("")}-${stamp}.csv`;
}

// Changed ratings get a new name. Under an old one the browser would add " (1)", which no command knows.
function download(sheet) {
  if (!isSaved(sheet)) {
    const time = Math.max(Date.now(), ...knownSheets().map(other => 1000 + (other.saved?.time || 0)));
    sheet.saved = { time, file: fileName(sheet.name, time), ratings: JSON.stringify(sheet.ratings) };
  }
  const href = URL.createObjectURL(new Blob([tableOf(sheet)], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: sheet.saved.file }).click();
}

function commandFor(sheet, isEveryone, hasMoved) {
  const { music, downloads, options } = kit.command;
  const ratings = isEveryone ? downloads : `${downloads}/${sheet.saved.file}`;
  return `mer-tf adapt ${hasMoved ? "." : music} --ratings ${ratings} ${options}`;
}
