// Each listener's sheet: their name, their ratings by clip, how far they are, and their last save.

// All pages opened from disk may share one storage, and a copy of a kit has the same id.
const prefix = `mer_tf ${kit.id} ${location.pathname} `;
const keyOf = name => prefix + name.normalize("NFKC").toLowerCase();
const unstored = new Map();
let isKept = true;

try {
  localStorage.setItem(prefix.trim(), "");
  localStorage.removeItem(prefix.trim());
} catch {
  isKept = false;
}

function stored(key) {
  if (unstored.has(key)) return unstored.get(key);
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

const sheetOf = name => stored(keyOf(name)) || { name, ratings: {}, at: 0, saved: null };
const countOf = sheet => Object.keys(sheet.ratings).length;
const isSaved = sheet => sheet.saved?.ratings === JSON.stringify(sheet.ratings);

function keep(sheet) {
  const key = keyOf(sheet.name);
  try {
    localStorage.setItem(key, JSON.stringify(sheet));
    unstored.delete(key);
  } catch {
    unstored.set(key, sheet);
    isKept = false;
  }
}

function knownSheets() {
  let keys = [];
  try {
    keys = Object.keys(localStorage).filter(key => key.startsWith(prefix));
  } catch {
    isKept = false;
  }
  return [...new Set([...keys, ...unstored.keys()])].sort().map(stored).filter(sheet => sheet && countOf(sheet));
}

// The clips' numbers, shuffled by the name: the same on every visit, and in every copy of the kit.
function orderOf(name) {
  let state = 0;
  const mix = value => {
    state = Math.imul(state ^ value, 0x9e3779b1);
    return (state ^= state >>> 15) >>> 0;
  };
  for (const letter of kit.id + keyOf(name).slice(prefix.length)) mix(letter.codePointAt(0));
  return kit.clips.map((_, index) => [mix(index + 1), index]).sort((a, b) => a[0] - b[0]).map(pair => pair[1]);
}
