"""`scan`, `find` and the page on a synthetic library, and the memory of a first scan.

make bench, or: python -m benchmarks.library [SONGS]

Its files are empty, and its rows are those of one four-minute song with the scores and the embedding
drawn at random.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import mer_tf
from benchmarks import common, inputs, service
from mer_tf.library import database, places, scorer, songs

FINDS = {
    "--mood calm": "--mood calm",
    "--near": "--near 0.2,-0.1",
    "--emotion": "--emotion nostalgia",
    "--title": "--title 777",
    "--from --to, 50 songs": "--from -0.5,-0.5 --to 0.5,0.5 --count 50",
    "--like, a song of the library": "--like {own}",
    "--like, a new song of four minutes": "--like {song}",
}
_FRAMES = """async () => {
  const box = document.getElementById("plane"), times = [];
  for (let frame = 0; frame < 60; frame++) {
    box.dispatchEvent(new WheelEvent("wheel", { deltaY: frame % 2 ? 9 : -9, clientX: 400, clientY: 400 }));
    times.push(await new Promise(requestAnimationFrame));
  }
  return (times.at(-1) - times[0]) / 59;
}"""


def write_library(folder: Path, count: int, song: Path) -> Path:
    model, rng = mer_tf.load(), np.random.default_rng(0)
    entry, known = songs.Entry.of(*model.analyse(song)), model.memory.embedding
    with database.writing(library := folder / "library.db") as opened:
        for number in range(count):
            path = (
                folder
                / "music"
                / f"Artist {number // 50}"
                / f"Album {number // 10}"
                / f"{number}.mp3"
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
            valence, arousal = rng.normal(0, 0.28, 2).clip(-1, 1)
            columns = entry.columns | {
                "valence": valence,
                "arousal": arousal,
                "nostalgia": rng.random(),
                "title": f"Synthetic song {number}",
                "artist": path.parts[-3],
                "size": 0,
                "modified": path.stat().st_mtime_ns,
                "checksum": rng.bytes(16),
                "model": scorer.key_of(model),
            }
            embedding = (known[number % len(known)] + rng.normal(0, 0.02, known.shape[1])).astype(
                songs.EMBEDDING
            )
            songs.store(
                opened,
                os.fsencode(path),
                songs.Entry(columns, embedding.tobytes(), entry.timelines),
            )
        scorer.keep(opened, model)
        places.look(opened, [folder / "music"])
    return library


def rows(folder: Path, count: int) -> Iterator[list[str]]:
    def row(name: str, *command: object, repeats: int = 3) -> list[str]:
        runs = [common.run(common.MER_TF, *command) for _ in range(repeats)]
        return [
            name,
            f"{np.median([x.seconds for x in runs]):.2f} s",
            f"{max(x.megabytes for x in runs):.0f}",
        ]

    song = inputs.write_song(folder / "song.mp3", 240)
    option = "--library", write_library(folder, count, song)
    yield ["The library's file", "", f"{option[1].stat().st_size / 2**20:.0f}"]
    yield row("scan, with nothing changed", "scan", folder / "music", *option)
    own = next((folder / "music").rglob("*.mp3"))
    for name, words in FINDS.items():
        yield row(
            f"find {name}", "find", *option, *(x.format(own=own, song=song) for x in words.split())
        )
    yield row("predict of that song, which is part of it", "predict", song)
    if chromium := shutil.which("chromium"):
        yield from page_rows(chromium, option)
    for size in (200, 2000):
        music = inputs.write_set(folder / str(size), size)
        yield row(
            f"A first scan of {size} songs of 10 s",
            "scan",
            music,
            "--library",
            f"{music}.db",
            repeats=1,
        )


def page_rows(chromium: str, option: tuple[str, Path]) -> Iterator[list[str]]:
    from playwright.sync_api import sync_playwright

    with service.serving(*option) as (address, _), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(address)
        page.wait_for_selector("#list button")
        yield [
            "The page, until it is drawn",
            f"{page.evaluate('performance.now()') / 1000:.2f} s",
            "",
        ]
        yield ["A frame of the page while it zooms", f"{page.evaluate(_FRAMES):.0f} ms", ""]


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 100_000
    with tempfile.TemporaryDirectory() as scratch:
        common.print_table([f"{size:,} songs", "Time", "MB"], rows(Path(scratch).resolve(), size))
