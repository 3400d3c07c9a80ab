"""The page, in Chromium."""

import re
import shutil
from pathlib import Path

import pytest

from support import module, need

VIEWS = ["search&q=Let+*", "trends&q=war,peace", "score&q=Make+me+work", "predict&q=Let+"]


@pytest.fixture(scope="module")
def playwright_api():
    return module("playwright.sync_api")


@pytest.fixture(scope="module")
def expect(playwright_api):
    playwright_api.expect.set_options(timeout=30_000)
    return playwright_api.expect


@pytest.fixture(scope="module")
def browser(playwright_api):
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    need(program, "Chromium")
    with playwright_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """Fails the test on a script's error, a breach of the page's policy, or a foreign request."""
    problems = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and problems.append(line))
        page.on("request", lambda sent: "//127.0.0.1:" in sent.url or problems.append(sent.url))
        yield page
    assert not problems


def test_search_extends_by_keyboard_and_goes_back(page, service, expect):
    page.goto(service.url)
    expect(page.get_by_text("Nothing searched yet")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("Let *\n")
    phrases = page.locator(".matches .phrase")
    expect(phrases).to_have_text(["Let it", "Let me"])
    phrases.first.press("Enter")
    expect(phrases).to_have_text(["Let it go", "Let it work"])
    expect(phrases.first).to_be_focused()
    page.reload()
    expect(phrases).to_have_text(["Let it go", "Let it work"])
    page.go_back()
    expect(phrases).to_have_text(["Let it", "Let me"])


def test_examples_and_empty_and_error_states(page, service, expect):
    page.goto(f"{service.url}?view=search&q=zebra+*")
    expect(page.get_by_text("No matches")).to_be_visible()
    page.locator("#search .chip").nth(1).click()
    expect(page.locator(".matches")).to_be_visible()
    page.get_by_label("Phrase", exact=True).fill("a b c d")
    page.get_by_role("button", name="Search").click()
    expect(page.get_by_role("alert")).to_contain_text("up to 3")


def test_corpus_text_stays_text(page, service, expect):
    for view in "search&store=awkward&q=*", "predict&model=awkward:mle&q=Beware+":
        page.goto(f"{service.url}?view={view}")
        expect(page.locator("section:visible .output")).to_contain_text("<script>window.ran=1")
        expect(page.locator("main img, main script")).to_have_count(0)
    page.goto(f"{service.url}?view=search&store=awkward&q=*")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert "\n'=1+1,1," in Path(download.value.path()).read_text("utf-8")


def test_the_chart_gives_values_to_pointer_and_keyboard(page, service, expect):
    page.goto(f"{service.url}?view=trends&q=war,peace&smoothing=0")
    expect(page.locator("polyline")).to_have_count(2)
    chart = page.get_by_role("slider", name="Year")
    chart.hover()
    expect(page.locator(".tip")).to_have_text("1901war50%peace50%")
    chart.press("ArrowLeft")
    expect(chart).to_have_attribute("aria-valuetext", "1900: war 75%, peace 25%")


def test_scores_stand_side_by_side_with_their_working(page, service, expect):
    page.goto(f"{service.url}?view=score")
    page.get_by_label("Sentence").fill("Make me work")
    backoff = page.locator(".card", has_text="toy:stupid-backoff")
    expect(backoff.locator(".token span")).to_have_text(["Make", "me", "work", "</s>"])
    expect(page.locator(".card", has_text="toy:mle")).to_contain_text("impossible")
    colours = backoff.locator(".token").evaluate_all(
        "tokens => tokens.map(token => getComputedStyle(token).backgroundColor)"
    )
    assert colours[0] != colours[1]
    backoff.locator(".token").nth(2).click()
    page.reload()
    expect(backoff.locator(".working td")).to_contain_text(["Make me", "−0.40", "1-gram work"])


def test_suggestions_follow_typing(page, service, expect):
    page.goto(f"{service.url}?view=predict&model=toy:mle")
    text = page.get_by_label("Text so far")
    text.press_sequentially("Make th")
    expect(page.locator(".suggestion")).to_have_text(["things60%"])
    page.locator(".suggestion").click()
    expect(text).to_have_value("Make things ")
    expect(page.locator(".suggestion")).to_have_text(["work67%", "well33%"])


def test_the_tree_and_the_generated_text_are_in_the_url(page, service, expect):
    page.goto(f"{service.url}?view=predict&model=toy:mle&q=Let+")
    page.locator(".branch", has_text="me").click()
    page.get_by_label("Temperature").fill("0")
    page.reload()
    words = page.locator(".branch .phrase")
    expect(words).to_have_text(["it", "go", "work", "me", "go", "see"])
    expect(page.locator(".sample")).to_have_text(["Let it go"])
    page.locator("#predict").get_by_label("Order").select_option("1")
    expect(page.locator(".sample")).to_have_text(["Let"])


def test_no_view_overflows_a_phone(page, service, expect):
    page.set_viewport_size({"width": 340, "height": 700})
    for view in VIEWS:
        page.goto(f"{service.url}?view={view}")
        expect(page.locator("section:visible .output .card").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_the_theme_follows_the_system_until_chosen(page, service, expect):
    page.emulate_media(color_scheme="dark")
    page.goto(service.url)
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 26)")
    page.locator("#theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(247, 245, 240)")


def test_signing_in_to_a_model_without_counts(page, locked, expect):
    page.goto(locked.url)
    page.get_by_label("Token").fill("barley")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not the token")
    page.get_by_label("Token").fill("sesame")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing scored yet")).to_be_visible()
    page.get_by_role("link", name="Search").click()
    expect(page.get_by_text("No counts are being served")).to_be_visible()
    assert "sesame" not in page.url


def test_the_reference_tries_every_route(page, service, expect):
    page.goto(f"{service.url}docs")
    routes = page.locator(".route")
    expect(routes).to_have_count(len(service.get("/openapi.json")["paths"]))
    for route in routes.all():
        route.locator("summary").click()
        route.get_by_role("button", name="Send").click()
        expect(route.locator("pre")).to_have_text(re.compile("^200 OK"))


def test_a_network_is_not_shown_as_matching_ngrams(page, unbounded_service, expect):
    page.goto(f"{unbounded_service.url}?view=score&q=it+zebra&word=0")
    index, _, network = (page.locator(".panels .card").nth(place) for place in range(3))
    expect(index.locator("h2")).to_have_text("Infini-gramtoy.index")
    expect(index).to_contain_text("Matched the 1-gram")
    expect(network.locator(".token")).to_have_text(["it", "zebra?", "</s>"])
    expect(network).to_contain_text("Predicted from all the words before it")
    expect(page.locator("footer p").last).to_have_text("toy.elman: Elman network")


def test_a_network_offers_no_order_and_no_unknown_word(page, unbounded_service, expect):
    page.goto(f"{unbounded_service.url}?view=predict&model=toy.elman")
    expect(page.locator(".branch", has_text="<unk>").first).to_be_visible()
    expect(page.locator(".suggestion")).to_have_count(3)
    expect(page.locator("#predict [name=order]")).to_be_disabled()
