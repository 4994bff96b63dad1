"""The rating page in Chromium, by pointer, touch and keys, and the way from it to a model."""

import json
import shutil
import subprocess
from pathlib import Path

import browser
import numpy as np
import pytest
from helpers import RATE, mer_tf_command, music, rows_of, tone, write_wav

import mer_tf
from mer_tf import audio
from mer_tf.datasets import Scale, read_audio, read_dataset, read_ratings
from mer_tf.reports.rating_kit import write_kit

TRICKY = "=<img src=x onerror=alert(1)>\"',.flac"
NAMES = [TRICKY, "disc 2/é.wav", *(f"{number}.wav" for number in range(6))]


@pytest.fixture(scope="module")
def songs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page") / "Ana's $music"
    for name in NAMES:
        write_wav(folder / name, tone(220, 4))
    return folder


@pytest.fixture(scope="module")
def kit(songs):
    write_kit([songs / name for name in NAMES], songs, songs.with_name("kit"))
    return songs.with_name("kit")


@pytest.fixture(scope="module")
def chromium(kit):
    with browser.opened(kit / "rate.html") as page:
        yield page.context.browser


@pytest.fixture
def visit(chromium, kit):
    """Opens a kit in a new tab of one browser, which the first call sets up."""
    contexts, faults = [], []

    def open_tab(name=None, folder=kit, script="", **options):
        if not contexts:
            contexts.append(chromium.new_context(**options))
            contexts[0].add_init_script(script)
        page = contexts[0].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith(("file:", "blob:")) or faults.append(r.url))
        page.goto((folder / "rate.html").as_uri())
        return enter(page, name) if name else page

    yield open_tab
    contexts[0].close()
    assert faults == []


def enter(page, name):
    page.keyboard.insert_text(name)
    page.keyboard.press("Enter")
    return page


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def spot(page, valence, arousal):
    box = page.locator("#plane").bounding_box()
    return box["x"] + box["width"] * (1 + valence) / 2, box["y"] + box["height"] * (1 - arousal) / 2


def mark(page, valence, arousal):
    page.mouse.click(*spot(page, valence, arousal))


def shown(page):
    words = page.inner_text("#rating").replace(",", "").split()
    return pytest.approx((float(words[1]), float(words[3])), abs=0.015) if words[3:] else None


def rate_all(page, valence):
    """The clips' names, in the order in which they came."""
    names = []
    for number in range(len(NAMES)):
        names.append(page.inner_text("#name"))
        mark(page, valence + number / 100, number / 10)
        press(page, "Enter")
    return names


def save(page, folder):
    with page.expect_download() as download:
        press(page, "s")
    path = folder / download.value.suggested_filename
    assert not path.exists()
    download.value.save_as(path)
    return path


def arguments(page, home):
    """The page's command as a shell hands it to `mer-tf`."""
    script = page.inner_text("#command").replace("mer-tf", r"printf '%s\0'", 1)
    done = subprocess.run(["/bin/sh", "-c", script], env={"HOME": home}, capture_output=True)
    return done.stdout.decode().split("\0")[:-1]


def downloads_of(page, home):
    """Where the page expects them, which depends on the system's language."""
    return Path(page.evaluate("kit.command.downloads").replace("~", str(home)).replace("'", ""))


def test_two_listeners_have_their_own_marks_order_and_table(visit, songs, tmp_path, monkeypatch):
    page, ben = visit("Ana"), '=Ben "$(x)", <b>'
    downloads = downloads_of(page, tmp_path)
    first_order, first = rate_all(page, 0.6), save(page, downloads)
    page.click("#leave")
    assert shown(enter(page, ben)) is None
    second_order, second = rate_all(page, -0.2), save(page, downloads)
    assert first_order != second_order
    assert sorted(first_order) == sorted(second_order) == sorted(Path(x).name for x in NAMES)
    assert page.inner_text("#finish .listener") == ben
    assert (first.name[:12], second.name[:16]) == ("ratings-Ana-", "ratings-Ben-x-b-")
    rows = rows_of(second.read_text())
    assert [row["file"] for row in rows] == [f"./{TRICKY}", *NAMES[1:]]
    assert {row["listener"] for row in rows} == {f"'{ben}"}
    expected = ["adapt", str(songs), "--ratings", str(second), "--out", "adapted"]
    assert arguments(page, tmp_path) == expected

    page.check("#everyone")
    page.check("#moved")
    monkeypatch.chdir(shutil.copytree(songs, tmp_path / "moved"))
    _, folder, _, tables, *_ = arguments(page, tmp_path)
    found = read_ratings([Path(tables)], Scale(), read_audio(Path(folder))).songs
    assert {song.path for song in found} == set(map(Path, NAMES))
    for song in found:
        votes = {one.row.listener: one.values for one in song.responses}
        assert votes["Ana"][1] == pytest.approx(first_order.index(song.path.name) / 10, abs=0.01)
        assert votes[ben][1] == pytest.approx(second_order.index(song.path.name) / 10, abs=0.01)


def test_each_save_has_a_new_name_and_the_command_follows(visit, songs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_kit([songs / "0.wav"], songs, tmp_path / "kit", Path("my $model"))
    page = visit("Ana", tmp_path / "kit")
    for valence in (0.1, 0.2):
        mark(page, valence, 0)
        press(page, "Enter")
        assert page.is_hidden("#command")
        saved = save(page, downloads_of(page, tmp_path))
        model = ["--model", str(tmp_path / "my $model"), "--out", "my $model-adapted"]
        assert arguments(page, tmp_path)[3:] == [str(saved), *model]
        page.click("#return")


def test_marks_outlast_a_reload_and_belong_to_one_name_and_one_kit(visit, kit, songs, tmp_path):
    page = visit("Ana", own := shutil.copytree(kit, tmp_path / "own"))
    press(page, "n")
    mark(page, 0.5, -0.5)
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    page.reload()
    assert asked == ["beforeunload"]
    assert page.is_hidden("#plane")
    page.click("text=Continue as Ana (1 of 8 rated, not saved)")
    assert (page.inner_text("#place"), shown(page)) == ("Clip 2 of 8", (0.5, -0.5))
    assert shown(visit(" ANA ", own)) == (0.5, -0.5)
    assert visit(folder=shutil.copytree(own, tmp_path / "copy")).inner_text("#known") == ""
    shutil.rmtree(own)
    write_kit([songs / name for name in NAMES], songs, own)
    assert visit(folder=own).inner_text("#known") == ""


def test_two_tabs_show_what_is_saved(visit, tmp_path):
    one, two, other = visit("Ana"), visit("Ana"), visit("Ben")
    mark(other, 0.9, 0.9)
    mark(one, 0.2, 0.2)
    two.wait_for_selector("#mark")
    mark(two, -0.4, 0.6)
    press(two, "n")
    mark(two, 0.8, 0)
    one.wait_for_selector("text=Save 2 of 8")
    assert shown(one) == (-0.4, 0.6)
    saved = [float(x["valence"]) for x in rows_of(save(one, tmp_path).read_text()) if x["valence"]]
    assert sorted(saved) == pytest.approx([-0.4, 0.8], abs=0.015)


def test_the_keys_work_after_a_click_on_any_control(visit):
    page = visit("Ana")
    page.click("#play")
    page.wait_for_function("player.currentTime > 0")
    press(page, "ArrowUp ArrowUp ArrowLeft Space")
    assert shown(page) == (-0.1, 0.2)
    assert page.evaluate("player.paused")
    page.click("#seek")
    assert page.evaluate("player.currentTime") == pytest.approx(2, abs=0.2)
    press(page, "ArrowRight Enter p")
    assert shown(page) == (0, 0.2)
    page.click("#clear")
    press(page, "ArrowDown")
    assert shown(page) == (0, -0.1)
    press(page, "Delete")
    assert shown(page) is None


def test_an_arrow_that_could_scroll_records_nothing(visit):
    page = visit("Ana")
    press(page, "ArrowDown")
    assert shown(page) is None
    page.set_viewport_size({"width": 400, "height": 300})
    page.click("#play")
    press(page, "ArrowDown")
    page.wait_for_function("scrollY > 0")
    assert shown(page) is None
    page.click("#plane")
    before = page.inner_text("#rating")
    press(page, "ArrowDown")
    assert page.inner_text("#rating") == before != "Not rated yet"
    page.focus("#seek")
    press(page, "Tab Delete ArrowDown")
    assert shown(page) == (0, -0.1)


def test_the_end_lists_unrated_clips_and_asks_to_save(visit):
    page = visit("Ana")
    press(page, "Space ArrowUp n n ArrowUp n ArrowUp n ArrowUp n n ArrowUp n ArrowUp n")
    assert page.locator("#unrated button").all_inner_texts() == ["Clip 2", "Clip 6"]
    assert "not saved yet" in page.inner_text("#saved")
    page.click("text=Clip 6")
    assert (page.inner_text("#place"), shown(page)) == ("Clip 6 of 8", None)


def test_the_mark_follows_a_drag_up_to_the_edge(visit):
    page = visit("Ana")
    page.mouse.move(*spot(page, 0, 0))
    page.mouse.down()
    page.mouse.move(*spot(page, 0.5, 0.5))
    assert shown(page) == (0.5, 0.5)
    page.mouse.move(*spot(page, 1.4, -0.5))
    page.mouse.up()
    page.mouse.move(*spot(page, 0, 0))
    assert shown(page) == (1, -0.5)


@pytest.mark.parametrize(("width", "height"), [(320, 568), (375, 667), (568, 320)])
def test_a_phone_shows_all_at_once_and_a_finger_drags_the_mark(visit, width, height):
    size = {"width": width, "height": height}
    page = visit("Wolfeschlegelsteinhausen " * 2, viewport=size, has_touch=True, is_mobile=True)
    for part in ("#play", "#chart", "#next", "#change"):
        box = page.locator(part).bounding_box()
        assert 0 <= box["x"] <= width - box["width"]
        assert 0 <= box["y"] <= height - box["height"]
    assert page.locator("#plane").bounding_box()["width"] > 230
    screen = page.context.new_cdp_session(page)
    for kind, place in [
        ("Start", (0, 0)),
        ("Move", (0.2, 0.4)),
        ("Move", (-0.6, 0.8)),
        ("End", ()),
    ]:
        points = [dict(zip("xy", spot(page, *place), strict=True))] if place else []
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    assert shown(page) == (-0.6, 0.8)


@pytest.mark.parametrize(
    "script",
    [
        "Object.defineProperty(window, 'localStorage', { get() { throw Error('denied'); } })",
        "Storage.prototype.setItem = (key, value) => { if (value) throw Error('full'); }",
    ],
)
def test_without_storage_the_page_says_so_and_still_saves(visit, tmp_path, script):
    page = visit("Ana", script=script)
    assert page.is_visible("#unkept")
    press(page, "Space ArrowUp n ArrowUp")
    assert sum(row["arousal"] == "0.1" for row in rows_of(save(page, tmp_path).read_text())) == 2


def test_a_missing_clip_is_named_and_cannot_be_rated(visit, kit, tmp_path):
    page = visit(
        "Ana", shutil.copytree(kit, tmp_path / "kit", ignore=shutil.ignore_patterns("*.mp3"))
    )
    assert "Cannot play clips/00" in page.wait_for_selector("#missing").inner_text()
    mark(page, 0.5, 0.5)
    assert shown(page) is None
    press(page, "s")
    assert page.inner_text("#unrated button") == "Clip 1 (cannot be played)"


@pytest.mark.trains
@pytest.mark.usefixtures("hurried")
def test_from_the_rating_page_to_a_model_that_hears_as_the_rater_does(
    visit, target, tmp_path, monkeypatch
):
    """The rater calls minor music happy. No source audio is anywhere near."""
    songs = shutil.copytree(target, tmp_path / "songs", ignore=shutil.ignore_patterns("*.csv"))
    truth = {
        song.path.name: (-song.rating[0], song.rating[1]) for song in read_dataset(target).songs
    }
    (songs / "strings-000.flac").rename(songs / TRICKY)
    truth[TRICKY] = truth.pop("strings-000.flac")
    (songs / "labels.csv").write_text(
        "file,valence,arousal\n"
        + "".join(f'"{n.replace(chr(34), chr(34) * 2)}",{v},{a}\n' for n, (v, a) in truth.items())
    )
    mer_tf_command("suggest", songs, "--count", 24, "--out", tmp_path / "kit").succeeded()
    blank = rows_of((tmp_path / "kit" / "ratings.csv").read_text())
    assert {(tmp_path / "kit" / row["file"]).resolve().name for row in blank} == set(truth)
    mer_tf_command("suggest", songs, "--out", tmp_path / "kit").failed(2, "may be ratings")

    page, rated = visit("Ana", tmp_path / "kit"), []
    page.wait_for_function("player.duration > 5.9")
    for _ in range(24):
        if (name := page.inner_text("#name")) in sorted(truth)[:12]:
            rated.append(name)
            mark(page, *truth[name])
        press(page, "Enter")
    saved = save(page, downloads_of(page, tmp_path))
    given = {
        row["file"].rpartition("/")[2]: float(row["valence"])
        for row in rows_of(saved.read_text())
        if row["valence"]
    }
    assert given == pytest.approx({name: truth[name][0] for name in rated}, abs=0.02)
    assert TRICKY in given

    monkeypatch.chdir(tmp_path)
    mer_tf_command(*arguments(page, tmp_path)).succeeded()
    found = json.loads((tmp_path / "adapted" / "metrics.json").read_text())
    assert found["adaptation"]["leave_one_out"]["songs"] == len(rated)
    assert (
        found["target"]["before"]["songs"] == found["target"]["after"]["songs"] == 24 - len(rated)
    )
    assert (
        found["target"]["before"]["valence"]["r2"]
        < 0
        < 0.5
        < found["target"]["after"]["valence"]["r2"]
    )
    assert "<img src=x" not in (tmp_path / "adapted" / "report.html").read_text()
    assert (
        "left out of the scores"
        in mer_tf_command("evaluate", songs, "--model", tmp_path / "adapted").err
    )
    model = mer_tf.load(tmp_path / "adapted")
    moving = [np.mean(model.timeline(songs / name).valence) for name in truth]
    assert np.corrcoef(moving, [valence for valence, _ in truth.values()])[0, 1] > 0.7


def test_a_long_songs_rating_trains_on_the_excerpt_that_was_played(tmp_path):
    path = write_wav(
        tmp_path / "long.wav", np.concatenate([music(20, n, tempo=n - 1) for n in range(3)])
    )
    write_kit([path], tmp_path, tmp_path / "kit")
    (row,) = rows_of((tmp_path / "kit" / "ratings.csv").read_text())
    assert (row["start"], row["end"]) == ("20", "40")
    played = audio.load(tmp_path / "kit" / "clips" / "001.mp3")[: 20 * RATE]
    assert np.corrcoef(played, audio.load(audio.Clip(path, 20, 40)))[0, 1] > 0.98
