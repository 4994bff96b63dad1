"""The server's pages, in Chromium."""

import browser
import pytest
from helpers import mer_tf_command, music, write_wav
from playwright.sync_api import expect

from benchmarks.service import serving

IS_PLAYING = "() => !audio.paused && audio.currentTime > 0.2"
DROP = """([bytes, name]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.fixture(scope="module")
def visit(library):
    with (
        serving("--library", library) as (address, _),
        browser.opened(address, has_touch=True) as page,
    ):

        def again(width=1280, height=800):
            page.set_viewport_size({"width": width, "height": height})
            page.goto(address)
            expect(page.locator("#heading")).to_have_text("43 songs in your library")
            return page

        yield again


def saved(page):
    with page.expect_download() as download:
        page.get_by_text("Save playlist").click()
    return download.value.path().read_text().splitlines()[2::2]


def listed(page):
    return page.locator("#list button").evaluate_all("all => all.map((x) => x.title)")


def draw(page, *shares):
    box = page.locator("#plane").bounding_box()
    for number, (right, down) in enumerate(shares):
        page.mouse.move(box["x"] + right * box["width"], box["y"] + down * box["height"])
        if not number:
            page.mouse.down()
    page.mouse.up()


def test_search_listen_and_similar_songs(visit, library):
    page = visit()
    page.get_by_label("Search by title").fill("bjork")
    expect(page.locator("#list button")).to_have_count(1)
    page.locator("#list button").click()
    page.wait_for_function(IS_PLAYING)
    expect(page.locator("#title")).to_contain_text("<img src=x")
    expect(page.locator("#clock")).to_have_text("0:01 / 0:20")
    page.get_by_text("Similar").click()
    expect(page.locator("#list button")).to_have_count(25)
    like = "--like", library.parent / "music/a.flac", "--count", 25, "--format", "m3u8"
    assert (
        listed(page) == mer_tf_command("find", "--library", library, *like).out.splitlines()[2::2]
    )


def test_a_format_that_the_browser_lacks_is_converted(visit):
    page = visit()
    page.get_by_label("Search by title").fill("old format")
    expect(page.locator("#list button")).to_have_count(1)
    page.locator("#list button").click()
    page.wait_for_function(IS_PLAYING)
    expect(page.locator("#problem")).to_be_hidden()


def test_a_region_and_a_path_are_saved_as_playlists(visit, library):
    page = visit()
    page.get_by_label("Select a region").click()
    draw(page, (0.5, 0.01), (0.5, 0.99), (0.01, 0.99), (0.01, 0.01))
    expect(page.locator("#heading")).to_contain_text("in this region")
    rows = [
        x.split(",")
        for x in mer_tf_command(
            "find", "--library", library, "--count", 99, "--format", "csv"
        ).out.splitlines()
    ]
    assert set(saved(page)) == {row[0] for row in rows if row[1:] and row[1].startswith("-")}
    page.get_by_label("Draw a path").click()
    draw(page, (0.3, 0.7), (0.6, 0.6), (0.7, 0.3))
    expect(page.locator("#heading")).to_have_text("A journey")
    assert saved(page) == listed(page)
    assert len(set(before := listed(page))) == 15
    page.locator("#plane").click()
    page.locator("#count").fill("5")
    page.keyboard.press("Tab")
    expect(page.locator("#list button")).to_have_count(5)
    assert listed(page)[::4] == before[::14]


def test_the_keyboard_alone_plays_a_song_and_draws_a_path(visit):
    page = visit()
    page.locator("#plane").focus()
    for key in ("ArrowUp", "+", "Enter"):
        page.keyboard.press(key)
    page.wait_for_function(IS_PLAYING)
    for key in (*["Shift+Tab"] * 3, "Enter", " ", "Shift+ArrowLeft", "Shift+ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#heading")).to_have_text("A journey")


def test_on_a_phone_a_tap_plays_and_nothing_sticks_out(visit):
    page = visit(360, 640)
    page.locator("#list button").first.tap()
    x, y = page.evaluate("""async () => {
      const plane = await import("./page/plane.js");
      return plane.toScreen(plane.nearest([0.3, 0.3]).point);
    }""")
    first = page.locator("#title").inner_text()
    page.evaluate("scrollTo(0, 0)")
    page.locator("#plane").tap(position={"x": x, "y": y})
    expect(page.locator("#title")).not_to_have_text(first)
    page.wait_for_function(IS_PLAYING)
    expect(page.locator("#play")).to_be_in_viewport(ratio=1)
    page.evaluate(DROP, [list(b"no audio"), "notes.txt"])
    page.locator("#problem").wait_for()
    problem, player = (page.locator(x).bounding_box() for x in ("#problem", "#player"))
    assert problem["y"] + problem["height"] <= player["y"]
    page.get_by_label("Search by title").fill("cafe")
    expect(page.locator("#list").get_by_text("Café del Mar")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_without_a_library_a_dropped_file_shows_its_timeline_and_the_api_page_works(
    visit, tmp_path
):
    page, song = visit().context.browser.new_page(), write_wav(tmp_path / "mine.wav", music(4))
    with serving() as (address, _):
        page.goto(address)
        expect(page.locator("#heading")).to_have_text("Drop in a song")
        page.evaluate(DROP, [list(b"no audio"), "notes.txt"])
        expect(page.locator("#problem")).to_contain_text("notes.txt: not readable as audio")
        page.locator("#file").set_input_files(song)
        expect(page.locator("#clock")).to_contain_text("/ 0:04")
        page.wait_for_function(
            "async () => (await import('./page/plane.js')).marks.trail.length > 0"
        )
        page.goto(f"{address}docs")
        page.get_by_text("POST /v1/predict").click()
        page.locator("details[open] [type=file]").set_input_files(song)
        page.locator("details[open] button").click()
        expect(page.locator("details[open] [role=status]")).to_contain_text(
            '200 {"file":"-","valence"'
        )
