// A song's valence and arousal with LiteRT.js, from the folder that `mer-tf export --tflite` writes.

import { loadAndCompile, loadLiteRt, Tensor } from "@litertjs/core";

const SILENCE = 1e-4;

export async function load(folder, name) {
  await loadLiteRt("./node_modules/@litertjs/core/wasm/");
  const card = await (await fetch(`${folder}model.json`)).json();
  return { card, network: await loadAndCompile(folder + name, { accelerator: "wasm" }) };
}

async function decode(file, rate) {
  const sound = await new OfflineAudioContext(1, 1, rate).decodeAudioData(await file.arrayBuffer());
  const mono = new Float32Array(sound.length);
  for (let channel = 0; channel < sound.numberOfChannels; channel++) {
    sound.getChannelData(channel).forEach((x, i) => { mono[i] += x / sound.numberOfChannels; });
  }
  return mono;
}

async function run(network, window) {
  const audio = new Tensor(window, [1, window.length]);
  const outputs = await network.run("serving_default", { audio }), values = {};
  for (const [name, tensor] of Object.entries(outputs)) values[name] = (await tensor.data())[0];
  for (const tensor of [audio, ...Object.values(outputs)]) tensor.delete();
  return values;
}

// The windows are those of docs/formats.md: end to end after any opening silence, with the last at the end.
export async function score({ card, network }, file) {
  const { sample_rate: rate, window_samples: length } = card, step = rate / 2;
  const whole = await decode(file, rate), isSound = (x) => Math.abs(x) > SILENCE;
  if (whole.length < rate) throw new Error("is too short; give at least 1 s");
  const opening = Math.min(Math.max(0, whole.findIndex(isSound)) + step / 10, whole.length - rate);
  const samples = whole.subarray(Math.floor(opening / step) * step);
  const sums = { valence: 0, arousal: 0, music: 0, sound: 0 };
  for (let covered = 0; covered + rate / 10 <= samples.length; covered += length) {
    const end = Math.min(covered + length, samples.length), window = new Float32Array(length);
    window.set(samples.subarray(Math.max(0, end - length), end));
    let weight = end - covered;
    for (let at = end; at - step >= covered; at -= step) weight -= samples.subarray(at - step, at).some(isSound) ? 0 : step;
    const { valence, arousal, music = 1 } = await run(network, window);
    if (Number.isNaN(valence)) continue;
    sums.sound += weight;
    if (music < 0.5) continue;
    sums.valence += weight * valence;
    sums.arousal += weight * arousal;
    sums.music += weight;
  }
  if (!sums.sound) throw new Error("is silent, so it has no score");
  if (sums.music < Math.min(sums.sound / 4, 15 * rate)) throw new Error("does not sound like music, so it has no score");
  return { valence: sums.valence / sums.music, arousal: sums.arousal / sums.music };
}
