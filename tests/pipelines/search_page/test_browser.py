"""The page, in Chromium. Each video's pixels say what time it is, so the tests read what the user sees."""

import io

import numpy as np
import pytest
from PIL import Image

from tests.footage import RED, read_time
from tests.servers import wait_for

PICTURE = """(shown) => {
  const canvas = Object.assign(document.createElement("canvas"), { width: 128, height: 96 });
  canvas.getContext("2d").drawImage(shown, 0, 0, 128, 96);
  return [...canvas.getContext("2d").getImageData(0, 0, 128, 96).data];
}"""
# Holds the player at the moment, as a browser does that wants a click first.
NO_AUTOPLAY = "HTMLMediaElement.prototype.play = async function () { this.dataset.asked = 'to play'; }"


@pytest.fixture(scope="module")
def context(browser, site):
    context = browser.new_context(base_url=site, viewport={"width": 900, "height": 700})
    context.set_default_timeout(180_000)
    context.add_init_script(NO_AUTOPLAY)
    return context


@pytest.fixture
def page(context, site):
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: "Policy" in message.text and faults.append(message.text))
    page.on("request", lambda asked: asked.url.startswith((site, "data:")) or faults.append(asked.url))
    yield page
    page.close()
    assert not faults


def drawn(page):
    page.wait_for_selector("#results[aria-busy=false]", state="attached")
    return page.locator("#results > li")


def visit(page, address):
    page.goto(address)
    return drawn(page)


def time_shown(page):
    """Once the player has jumped. The picture follows its clock a little later."""
    page.wait_for_function(
        "() => { const v = document.querySelector('video'); return v.currentTime && !v.seeking }"
    )
    return wait_for(lambda: time_in(page.locator("video")))


def time_in(shown):
    return read_time(np.array(shown.evaluate(PICTURE)).reshape(96, 128, 4))


def test_a_search_by_keyboard_alone_is_linkable_and_keeps_text_as_text(page):
    visit(page, "/")
    page.keyboard.type("cut the leek")
    page.keyboard.press("Enter")
    first = drawn(page).first
    assert page.url.endswith("q=cut+the+leek")
    assert first.locator("bdi").inner_text() == '<img src=x onerror=alert(1)> & "q" #%41.mp4'
    assert first.locator("q").inner_text() == "Slice the leek <script>alert(2)</script> thinly."
    page.wait_for_function("() => document.querySelector('#results img').naturalWidth")
    assert time_in(first.locator("img")) == 7

    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert (time_shown(page), page.inner_text("#how")) == (6, "")
    assert page.get_attribute("video", "data-asked") == "to play"
    assert page.locator("img[src=x], body script").count() == 0
    for key in ("ArrowRight", "Escape"):
        page.keyboard.press(key)
    page.wait_for_selector("#results > li:nth-child(2) .opener:focus")
    assert page.locator("video").count() == 0

    page.keyboard.press("/")
    page.keyboard.type("break an egg\n")
    assert "a.webm" in drawn(page).first.inner_text()
    page.go_back()
    page.wait_for_selector("#results > li:first-child:has-text('leek')")
    assert page.input_value("#words") == "cut the leek"


@pytest.mark.parametrize(
    ("words", "how"),
    [("eggs", "/videos/"), ("milk", "/clips/"), ("stove", "/clips/"), ("hands", "/"), ("dough", "/")],
)
def test_every_format_shows_its_moment(page, words, how):
    """WebM, AVI, MPEG-2, HEVC with sound, and timestamps that begin at 4 s."""
    visit(page, f"/?q={words}&top=1").locator("button").click()
    assert time_shown(page) == pytest.approx(6, abs=0.11)
    assert page.get_attribute("video", "src").startswith(how)


def test_where_no_clip_can_be_cut_the_frames_are_shown(page):
    page.route("**/clips/*", lambda route: route.fulfill(status=400, json={"error": "It has gone."}))
    visit(page, "/?q=milk&top=1").locator("button").click()
    page.wait_for_selector("#how:has-text('frames are shown. It has gone.')")
    page.wait_for_function("() => document.querySelector('#stage img').naturalWidth")
    assert time_in(page.locator("#stage img")) in (6, 7)


def test_objects_are_described_and_combined_by_clicking(page):
    visit(page, "/?view=objects")
    page.get_by_role("link", name="egg, fried").click()
    cards = drawn(page)
    assert cards.count() == cards.locator("rect").count() == 6
    best = cards.first.locator("b").inner_text()
    cards.first.locator("button").click()
    assert page.locator(".labels a").first.inner_text() == best
    page.keyboard.press("Escape")

    for place, role in enumerate(("Start", "Minus", "Plus")):
        cards.nth(place).get_by_role("link", name=role).click()
        drawn(page)
    assert page.inner_text("#status").endswith("by analogy")
    shown = cards.all_inner_texts()
    assert visit(page, page.url).all_inner_texts() == shown
    assert page.locator("#analogy rect").count() == 3
    cards.first.get_by_role("link", name="Similar").click()
    drawn(page)
    assert (page.inner_text("#status").endswith("like the first"), "minus" in page.url) == (True, False)

    visit(page, "/?view=objects&q=egg&like=stale")
    assert "No object has the id" in page.get_by_role("alert").inner_text()
    page.get_by_role("link", name="Start afresh").click()
    assert drawn(page).count() == 6


def test_pseudo_boxes_lie_on_their_objects_in_a_narrow_window(page):
    page.set_viewport_size({"width": 320, "height": 640})
    assert visit(page, "/?view=labels").count() == 24
    page.get_by_role("link", name="Next").click()
    assert drawn(page).count() == 6
    page.get_by_role("link", name="<i>pan").click()
    first = drawn(page).first
    assert first.locator("q").inner_text() == "the <b> leek again"
    assert page.evaluate("document.documentElement.scrollWidth") == 320

    first.locator("button").click()
    assert time_shown(page) == 7
    assert page.locator("#stage rect").is_visible()
    page.keyboard.press("Escape")
    page.wait_for_function("() => document.querySelector('#results img').naturalWidth")
    inside = Image.open(io.BytesIO(page.screenshot(clip=first.locator("rect").bounding_box())))
    assert np.abs(np.asarray(inside.convert("RGB"), int)[8:-8, 8:-8] - RED).max() < 30


def test_a_report_opens_from_its_link(page):
    visit(page, "/")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="COBE report").click()
    opened.value.wait_for_load_state()
    assert opened.value.title() == "COBE report"
    opened.value.close()
