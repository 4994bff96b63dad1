// What the page's parts share: elements, colours and requests.

export const byId = (id) => document.getElementById(id);

// Text is only ever appended as text, so a title cannot become markup.
export function element(name, properties = {}, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

export const clamp = (x, low, high) => Math.min(high, Math.max(low, x));

const [HAPPY, TENSE, SAD, CALM] = [[255, 201, 77], [255, 92, 122], [122, 136, 255], [56, 224, 184]];

// The quadrants' colours, blended near the axes.
export function channels(valence, arousal) {
  const right = clamp(0.5 + 1.8 * valence, 0, 1), up = clamp(0.5 + 1.8 * arousal, 0, 1);
  return [0, 1, 2].map((c) =>
    up * (right * HAPPY[c] + (1 - right) * TENSE[c]) + (1 - up) * (right * CALM[c] + (1 - right) * SAD[c]));
}

export const colour = (valence, arousal, alpha = 1) => `rgb(${channels(valence, arousal).join(" ")} / ${alpha})`;

// A cleared context whose units are CSS pixels.
export function surface(canvas) {
  const [width, height, ratio] = [canvas.clientWidth, canvas.clientHeight, Math.min(2, devicePixelRatio)];
  const [across, down] = [width, height].map((x) => Math.max(1, Math.round(x * ratio)));
  if (canvas.width !== across || canvas.height !== down) [canvas.width, canvas.height] = [across, down];
  const pen = canvas.getContext("2d");
  pen.reset();
  pen.scale(ratio, ratio);
  pen.lineJoin = pen.lineCap = "round";
  return { pen, width, height, ratio };
}

// A function that calls `draw` once before the next frame, however often it is called itself.
export function eachFrame(draw) {
  let asked = 0;
  return () => { asked ||= requestAnimationFrame(() => { asked = 0; draw(); }); };
}

export async function ask(path, body) {
  const isFile = body instanceof Blob;
  const request = body && {
    method: "POST",
    headers: { "Content-Type": isFile ? "application/octet-stream" : "application/json" },
    body: isFile ? body : JSON.stringify(body),
  };
  const answer = await fetch(path, request).catch(() => {
    throw new Error("The server does not answer. Is mer-tf serve still running?");
  });
  if (answer.ok) return answer;
  const { detail } = await answer.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : `The server refused that (${answer.status}).`);
}

export const askJson = async (path, body) => (await ask(path, body)).json();
