"""The page, in Chromium against a real server. Each wait is for a condition, never for a time."""

import csv
import re
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest

from sklearn_medcbir.io import Region, read_image

from .archives import LARGE_SHAPE, MARKUP, SLIDE_SHAPE, ignore_notes, item_named
from .pages import address_of, drag, drop, expect, expect_matches, grey_at, point_of, screen

pytestmark = ignore_notes
AS_THE_PAGE = {"k": 24, "other_patients": True, "one_per": "series"}


@pytest.fixture
def query(scans):
    return item_named(scans, "01_005.dcm")  # The fourth slice from the feet.


def found(index, query, **options):
    return index.search([query], **AS_THE_PAGE | options)[0]


def test_browsing_and_filtering(visit, scans):
    page = visit(scans)
    expect(page.get_by_text("Research software")).to_be_in_viewport()
    expect(page.locator("#grid-count")).to_have_text("32 images in 4 cards")
    expect(page.locator(".card .badge")).to_have_text(["8"] * 4)
    expect(page.locator(".card .thumbnail:not(.loading) img")).to_have_count(4)
    page.get_by_text("site", exact=True).click()
    page.get_by_role("checkbox", name="north 16").check()
    expect(page.locator("#grid-count")).to_have_text("16 images in 2 cards")
    page.get_by_role("checkbox", name="lungs 4").check()
    expect(page.get_by_role("checkbox", name="south 4")).not_to_be_checked()
    page.get_by_role("checkbox", name="phantom-03 2").check()
    expect(page.locator(".card")).to_have_count(1)
    page.locator(".card").click()
    expect(page.locator("#query-pane h2")).to_have_text("lungs")
    expect(page.locator(".match")).to_have_count(3)  # The grid's filters do not narrow the search.
    page.get_by_role("button", name="Archive").click()
    page.get_by_role("button", name="Remove the filter Patient").click()
    expect(page.locator("#grid-count")).to_have_text("4 images in 2 cards")


def test_a_range_filter_and_no_cards(visit, pictures):
    page = visit(pictures)
    page.get_by_label("weight from").fill("59")
    page.keyboard.press("Enter")
    expect(page.locator("#grid-count")).to_have_text("3 images")
    page.get_by_label("weight to").fill("10")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No image passes these filters")).to_be_visible()
    page.get_by_role("button", name="Clear the filters").click()
    expect(page.locator("#grid-count")).to_have_text("12 images")


def test_a_grid_of_millions_holds_only_what_is_in_view(visit, scans):
    page, total = visit(scans), 3_000_000
    [card, *_] = page.client.get("/api/cards").json()["cards"]

    def answer(route):
        asked = {k: int(v) for k, [v] in parse_qs(urlsplit(route.request.url).query).items()}
        places = range(total)[asked["start"] :][: asked["count"]]
        cards = [{**card, "item": {**card["item"], "labels": [f"card {at}"]}} for at in places]
        route.fulfill(json={"cards": cards, "n_cards": total, "n_items": total})

    page.route("**/api/cards?*", answer)
    page.reload()
    page.get_by_role("link", name="card 0").press("End")
    expect(page.locator(".card:focus")).to_contain_text(f"card {total - 1}")
    expect(page.locator(".card:focus")).to_be_in_viewport(ratio=0.99)
    page.locator("#grid").evaluate("(grid) => { grid.scrollTop = grid.scrollHeight / 2; }")
    middle = page.get_by_role("link", name=re.compile(r"card 1(499|500)\d\d\d\b")).first
    expect(middle).to_be_in_viewport()
    assert page.locator(".card").count() < 40


def test_scrolling_and_windowing_work_on_the_real_values(visit, scans, query):
    page = visit(scans, address_of(query))
    picture = screen(page)
    expect(picture).to_contain_text("Slice 4 of 8")
    picture.hover()
    page.mouse.wheel(0, 100)
    expect(picture).to_contain_text("Slice 5 of 8")
    picture.press("ArrowUp")
    expect(picture).to_contain_text("Slice 4 of 8")
    [values] = read_image(query.path)
    around = np.lib.stride_tricks.sliding_window_view(values, (3, 3))
    row, column = np.argwhere((np.abs(around + 800) < 120).all(axis=(2, 3)))[0] + 1  # In a lung.
    lung = point_of(screen(page), query.shape, row + 0.5, column + 0.5)
    page.mouse.move(*lung)
    expect(picture).to_contain_text(f"{values[row, column]:.0f} HU")
    page.get_by_label("Window preset").first.select_option("Soft tissue")
    assert grey_at(picture, *lung) == 0
    picture.press("w")
    expect(page.get_by_role("spinbutton", name="Level")).to_have_value("-600")
    assert grey_at(picture, *lung) == pytest.approx(
        (values[row, column] + 1350) / 1500 * 255, abs=6
    )
    drag(page, lung, (lung[0], lung[1] + 60), button="right")
    expect(page.get_by_role("spinbutton", name="Level")).to_have_value("-300")
    page.get_by_role("spinbutton", name="Level").fill("-2000")
    page.keyboard.press("Enter")
    assert grey_at(picture, *lung) == 255


def test_a_large_frame_loads_by_what_is_in_view(visit, pictures):
    item = item_named(pictures, "large.png")
    page, pieces = visit(pictures, address_of(item)), []
    picture = screen(page)
    page.on("request", lambda sent: "shrink=1" in sent.url and pieces.append(sent.url))
    start = point_of(picture, LARGE_SHAPE, 202, 302)
    page.mouse.move(*start)
    expect(picture).to_contain_text("≈")
    page.mouse.wheel(0, -900)
    expect(picture).to_contain_text(re.compile(r"\d\d\d%"))
    screen(page)
    assert len(pieces) == 1  # Of the 15 that the frame has.
    # The point under the pointer stays there while zooming, and follows it while panning.
    drag(page, start, end := (start[0] + 200, start[1] + 100))
    assert grey_at(picture, *end) > 0
    page.mouse.move(*end)
    expect(picture.locator(".bottom.left")).to_have_text(
        f"{read_image(item.path)[0, 202, 302]:.0f}"
    )
    page.get_by_role("button", name="Fit to the pane").click()
    expect(picture.locator(".bottom.right")).to_have_text(re.compile(r"^\d\d%"))


def test_search_by_a_slice_and_its_options(visit, scans, query):
    page = visit(scans, address_of(query))
    expect_matches(page, matches := found(scans, query))
    expect(page.get_by_label("Other patients only")).to_be_checked()
    for words in (matches[0].label, matches[0].patient, f"site {matches[0].metadata['site']}"):
        expect(page.locator(".match").first).to_contain_text(words)
    screen(page).press("Home")
    page.get_by_role("button", name="Search with this slice").click()
    expect_matches(page, found(scans, first := scans.stack(query.id)[0]))
    page.get_by_label("Other patients only").uncheck()
    page.get_by_role("button", name="Show every image").click()
    expect_matches(page, found(scans, first, other_patients=False, one_per=None))
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".match")).to_have_count(31)
    page.get_by_role("button", name="Filters").click()
    page.get_by_role("checkbox", name="phantom-01").check()
    expect(page.locator(".match")).to_have_count(7)
    page.get_by_label("Other patients only").check()
    expect(page.get_by_text("No matches")).to_be_visible()


def test_a_drawn_box_steered_restored_and_saved(visit, scans, query, browser):
    page, box = visit(scans, address_of(query) + "&per=none"), (30, 28, 60, 62)
    picture = screen(page)
    page.get_by_role("button", name="Box", exact=True).click()
    drag(page, point_of(picture, query.shape, 60, 62), point_of(picture, query.shape, 30, 28))
    region = Region(query.image, box)
    expect_matches(page, plain := found(scans, region, one_per=None))
    outline = page.locator(".match .outline .over").first
    expect(outline).to_have_attribute("x", str(plain[0].box[1]))
    page.get_by_role("button", name="More like this").nth(2).click()
    expect_matches(page, liked := found(scans, region, one_per=None, like=[plain[2]]))
    page.get_by_role("button", name="Less like this").first.click()
    expect_matches(
        page, both := found(scans, region, one_per=None, like=[plain[2]], unlike=liked[:1])
    )

    address, token = page.url, page.client.viewer.token
    assert token not in address
    page.go_back()
    expect_matches(page, liked)
    page.go_forward()
    page.reload()
    expect_matches(page, both)
    (copy := page.context.new_page()).goto(address)
    expect_matches(copy, both)
    with browser.new_page() as elsewhere:
        elsewhere.goto(address)
        expect(elsewhere.get_by_text("This viewer is locked")).to_be_visible()
        elsewhere.get_by_label("Token").fill(token)
        elsewhere.keyboard.press("Enter")
        expect_matches(elsewhere, both)

    with page.expect_download() as download:
        page.get_by_role("button", name="Save as CSV").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [(r["path"], int(r["top"])) for r in rows] == [(str(m.path), m.box[0]) for m in both]
    page.get_by_role("button", name="Take this mark back").last.click()
    expect_matches(page, liked)


def test_a_run_of_slices_and_scans_in_step(visit, scans, query):
    page, stack = visit(scans, address_of(query)), scans.stack(query.id)
    page.get_by_role("button", name="Run of slices").click()
    expect_matches(page, found(scans, stack))
    page.get_by_role("button", name="Start here").click()
    page.get_by_label("Last slice").fill("6")
    page.keyboard.press("Enter")
    expect(page.locator("#results-title")).to_have_text("Matches for slices 4 to 6")
    expect_matches(page, matches := found(scans, stack[3:6]))
    page.locator(".match .open").first.click()
    left, right = screen(page), screen(page, "Match")
    expect(page.locator("#match-pane")).to_contain_text(matches[0].patient)
    ids = [item.id for item in scans.stack(matches[0].id)]
    first, last = (ids.index(matches[0].ids[end]) + 1 for end in (0, -1))
    page.locator("#query-pane").get_by_role("slider").fill("6")
    expect(right).to_contain_text(f"Slice {last} of 8")
    page.locator("#match-pane").get_by_role("slider").fill(str(first))
    expect(left).to_contain_text("Slice 4 of 8")
    right.press("ArrowUp")
    expect(left).to_contain_text("Slice 3 of 8")
    left.press("w")
    expect(page.locator("#match-pane").get_by_label("Width")).to_have_value("400")
    page.get_by_label("Scroll in step").uncheck()
    left.press("End")
    expect(left).to_contain_text("Slice 8 of 8")
    expect(right).to_contain_text(f"Slice {first - 1} of 8")
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280
    for control in page.locator("#panes :is(button, select, input):visible").all():
        expect(control).to_be_in_viewport(ratio=0.99)


def test_scans_of_different_thickness_keep_step_in_millimetres(visit, scans):
    places = visit(scans).evaluate(
        """async () => {
            const { correspondingPlace } = await import("/js/compare.js");
            const [thick, thin] = [5, 1].map((step) => ({
                slices: Array.from({ length: 50 }, (_, at) => ({ position: at * step })),
            }));
            const follow = (at) => correspondingPlace(at, thick, [10, 14], thin, [20, 30]);
            return [8, 10, 12, 14, 15].map(follow);
        }"""
    )
    assert places == [10, 20, 25, 30, 35]


def test_a_click_on_a_slide_searches_by_a_tile(visit, slides):
    page = visit(slides)
    page.locator("a.card").first.click()
    picture = screen(page)
    page.get_by_role("button", name="Box", exact=True).click()
    page.mouse.click(*point_of(picture, SLIDE_SHAPE, 10, 10))
    expect(page).to_have_url(re.compile("box=0,0,256,256"))
    page.locator(".match .open").last.click()
    screen(page, "Match")
    page.get_by_role("button", name="Whole slide").click()
    expect(page.locator("#results-title")).to_have_text("Matches for the whole slide")
    expect(page.locator(".match")).to_have_count(1)


def test_dropped_files(visit, scans, query):
    page, stack = visit(scans, upload_limit=100_000), scans.stack(query.id)
    expect(page.locator("a.card")).to_have_count(4)
    drop(page, {item.path.name: item.path.read_bytes() for item in stack[2:5]})
    expect(screen(page)).to_contain_text("Slice 2 of 3")
    expect_matches(page, found(scans, stack[2:5]))
    screen(page).press("Enter")
    expect_matches(page, found(scans, stack[3]))
    page.reload()
    expect(page.get_by_text("Drop the files again")).to_be_visible()
    for content, words in ((b"No picture.", "notes.txt"), (bytes(100_001), "too large")):
        file = {"name": "notes.txt", "mimeType": "text/plain", "buffer": content}
        page.set_input_files("#file-input", file)
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text(words)
        page.keyboard.press("Escape")


def test_the_keyboard_alone(visit, scans):
    page = visit(scans)
    cards = page.locator("a.card")
    expect(cards).to_have_count(4)
    for _ in range(4):  # The name, the files, the help, and the grid.
        page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    expect(cards.nth(1)).to_be_focused()
    page.keyboard.press("Enter")
    expect(screen(page)).to_be_focused()
    for key in ("b", "ArrowRight", "Shift+ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile("box=34,38,62,62"))
    expect(page.locator(".match .outline")).to_have_count(3)
    for _ in range(20):
        if not page.locator(".match :focus").count():
            page.keyboard.press("Tab")
    for key in ("ArrowRight", "l"):
        page.keyboard.press(key)
    expect(page.locator("#marked .like .example")).to_have_count(1)
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")
    page.keyboard.press("Enter")
    screen(page, "Match")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keys and mouse")).to_be_visible()
    for _ in range(3):  # The help, the match, and the search.
        page.keyboard.press("Escape")
    expect(page.locator(".card:focus")).to_contain_text("phantom-02")


def test_names_and_labels_stay_text(visit, pictures):
    page = visit(pictures)
    page.get_by_role("checkbox", name=MARKUP).check()
    expect(page.locator(".chip")).to_contain_text(MARKUP)
    expect(page.locator(".card strong")).to_have_text([MARKUP] * 4)
    page.locator(".card").first.click()
    expect(page.locator("#query-pane h2")).to_have_text(MARKUP)
    expect(page.locator(".match strong", has_text=MARKUP)).to_have_count(3)
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_waiting_an_unknown_patient_and_no_regions(visit, pictures):
    page, held = visit(pictures), []
    page.route("**/api/search?*", lambda route: held.append(route), times=1)
    page.locator("a.card").first.click()
    expect(page.get_by_text("Searching")).to_be_visible()
    picture = screen(page)
    held[0].continue_()
    expect(page.get_by_text("patient is not known")).to_be_visible()
    expect(page.get_by_label("Other patients only")).to_be_disabled()
    picture.press("b")
    picture.press("Enter")
    expect(page.locator("#results")).to_contain_text("--regions")
    page.get_by_role("button", name="Search by the whole image").click()
    expect(page.locator(".match")).to_have_count(11)


def test_files_and_archives_that_are_not_there(visit, pictures):
    item = item_named(pictures, "00.png")
    item.path.unlink()
    page = visit(pictures, address_of(item))
    expect(screen(page).get_by_role("alert")).to_contain_text("The file cannot be read")
    page.goto(f"{page.client.viewer.origin}/{address_of(item)}&check=other")
    expect(page.get_by_text("made for another index")).to_be_visible()
    page.get_by_role("button", name="Back to the archive").click()
    expect(page.locator(".card .absent")).to_have_count(1)
    item.path.parent.rename(item.path.parent.with_name("elsewhere"))
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator(".banner")).to_contain_text("The archive is offline")
    expect(page.locator(".card .absent").nth(1)).to_have_text("The archive is offline")
    page.route("**/api/**", lambda route: route.abort())
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator(".banner")).to_contain_text("not connected")


def test_the_page_says_that_an_update_runs_and_follows_it(visit, pictures):
    page, first = visit(pictures), item_named(pictures, "00.png").path
    expect(page.locator("#grid-count")).to_have_text("12 images")
    first.with_name("new.png").write_bytes(first.read_bytes())
    with first.with_name("labels.csv").open("a") as table:
        table.write("\nnew.png,cyst,70")

    def stop(stage, done, total):
        if not pictures.finished:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pictures.update(first.parent, progress=stop)
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator(".banner")).to_contain_text("being updated")
    pictures.update(first.parent)
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("#grid-count")).to_have_text("13 images")
    expect(page.locator(".banner")).to_have_count(0)
