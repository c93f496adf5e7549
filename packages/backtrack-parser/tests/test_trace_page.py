import shutil
from dataclasses import replace

import numpy as np
import pytest

from backtrack_parser import Sentence, load
from backtrack_parser.drawing import trace_html
from backtrack_parser.tracing import with_second_reading

pytestmark = pytest.mark.release
HOSTILE = '</script><img src=x onerror="window.ran=1">&\x01'

# The pairs of visible texts that overlap, and the texts that a line passes through.
COLLISIONS = """(root) => {
  const visible = (selector) => [...root.querySelectorAll(selector)]
    .filter((node) => getComputedStyle(node).visibility === "visible");
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const texts = visible("text").filter((text) => text.textContent)
    .map((text) => [text.textContent, text.getBoundingClientRect()]);
  const lines = visible(".line").flatMap((path) => {
    const [start, from, top, end, to] = path.getAttribute("d").match(/[\\d.]+/g).map(Number);
    const { e: x, f: y } = path.getScreenCTM();
    const across = [Math.min(start, end), Math.max(start, end), top, top];
    return [[start, start, top, from], across, [end, end, top, to]].map(([l, r, t, b]) =>
      ["a line", { left: x + l - 1, right: x + r + 1, top: y + t - 1, bottom: y + b + 1 }]);
  });
  return texts.flatMap(([text, box], index) => [...texts.slice(index + 1), ...lines]
    .filter(([, other]) => meet(box, other)).map(([other]) => [text, other]));
}"""
# Presses the right arrow until the last action, and reports on each step.
WALK = """(count) => Array.from({ length: count }, () => {
  document.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
  const [word, ...others] = document.querySelectorAll(".word.current");
  const box = word.getBoundingClientRect();
  const picture = document.querySelector(".picture");
  const view = picture.getBoundingClientRect();
  return {
    word: word.textContent, others: others.length, line: document.querySelector(".action").textContent,
    top: box.top, scroll: picture.scrollLeft,
    inView: box.left >= view.left && box.right <= Math.min(view.right, innerWidth)
      && box.top >= 0 && box.bottom <= innerHeight,
  };
})"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as browsers:
        yield browsers.chromium.launch(executable_path=chromium)


@pytest.fixture(params=[1280, 390])
def show(browser, tmp_path, request):
    """Open a page, which must raise no error, fetch nothing, and fit the window's width."""
    page = browser.new_page(viewport={"width": request.param, "height": 700})
    file = tmp_path / "trace.html"
    events = []
    page.on("pageerror", events.append)
    page.on("request", lambda request: events.append(request.url))

    def open_page(html):
        file.write_text(html, "utf-8")
        page.goto(file.as_uri())
        return page

    yield open_page
    assert set(events) == {file.as_uri()}
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.close()


def _random_analysis(words, random_tree):
    rng = np.random.default_rng(0)
    heads = random_tree(rng, len(words), projective=False)
    labels = [str(rng.choice(["compound:prt", "cc", "nsubj:outer"])) if head else "root" for head in heads]
    return Sentence(words, ["PROPN"] * len(words), heads, labels)


def test_a_back_shows_what_it_changed(show, incremental, unseen):
    traces = incremental.trace([sentence.words for sentence in unseen[:60]])
    trace = next(one for one in traces if any(c.kind == "tag" for r in one.revisions() for c in r.changes))
    page = show(trace_html([trace]))
    assert page.locator(".arc:not(.hidden)").count() == 0
    for revision in trace.revisions():
        page.locator("[data-go=back]").click()
        assert f"BACK to “{trace.sentence.words[revision.target - 1]}”" in page.inner_text(".action")
        told = page.inner_text(".effect")
        assert ("no change" in told) == (not revision.changes)
        n_dropped = sum(change.kind == "arc" and change.before is not None for change in revision.changes)
        assert page.locator(".arc.dropped").count() == n_dropped
        for word, kind, before, after in revision.changes:
            if kind == "tag":
                assert f": {before} → {after}" in told
                assert page.locator(".old-tag").nth(word - 1).text_content() == before
                assert page.locator(".tag").nth(word - 1).text_content() == after
    page.locator("[data-go=last]").click()
    assert page.locator(".arc:not(.hidden)").count() == len(trace.sentence.words)
    assert page.locator(".tag").all_text_contents() == trace.sentence.upos
    assert page.locator(".move.back:not(.later)").count() == trace.sentence.backs


def test_a_costly_back_is_set_apart(show, incremental):
    [first] = incremental.trace([["the", "old", "man", "."]])
    trace = with_second_reading(first, replace(first.sentence, upos=["X", *first.sentence.upos[1:]]), 0.25)
    page = show(trace_html([trace]))
    page.locator(".backs .costly button").click()
    assert page.inner_text(".action").endswith("costly BACK to “the”")
    assert page.inner_text(".values") == "BACK 0.00, NO_BACK -0.25"
    page.keyboard.press("ArrowRight")
    assert "REREAD" in page.inner_text(".action")
    assert page.inner_text(".effect").strip() == f"the: {first.sentence.upos[0]} → X"
    assert page.locator(".move.back.costly").count() == 1
    assert "pretrained encoder" in page.inner_text("#key")


def test_the_word_of_the_action_is_blue_in_view_and_still(show, incremental, unseen):
    [trace] = incremental.trace([[word for sentence in unseen for word in sentence.words][:45]])
    page = show(trace_html([trace]))
    states = page.evaluate(WALK, len(trace.steps))
    words = [*trace.sentence.words, "(end)"]
    for step, state in zip(trace.steps, states, strict=True):
        word = words[(step.after.position if step.action == "BACK" else step.front) - 1]
        assert (state["word"], state["others"], state["inView"]) == (word, 0, True)
        assert step.action in state["line"]
        assert state["line"].endswith("the end" if word == "(end)" else f"“{word}”")
    assert len({state["top"] for state in states}) == 1
    assert 1 < len({state["scroll"] for state in states}) < len(words)


def test_no_text_meets_a_line_or_other_text(show, incremental, random_tree):
    words = ["I", "WILL", "MOW", "WWW", "MEMORANDUM", ",", "a", "up", "ЖЮРИ", "i", "1,000,000", "—", "ŒUVRE"]
    [first] = incremental.trace([words])
    trace = with_second_reading(first, _random_analysis(words, random_tree), 1)
    page = show(trace_html([trace, *load("fr").trace("Il parle du vin.")]))
    picture = page.locator(".picture").first
    for _ in trace.revisions():
        page.keyboard.press("b")
        assert picture.evaluate(COLLISIONS) == []
    assert picture.locator(".arc.changed").count() > 5
    page.locator("[data-go=last]").last.click()
    assert page.locator(".picture").last.evaluate(COLLISIONS) == []
    assert page.locator(".token text").all_text_contents() == ["du"]

    svg = _random_analysis(words * 3, random_tree).to_svg()
    assert (
        show(f'<meta charset="utf-8"><div style="overflow: auto">{svg}</div>')
        .locator("svg")
        .evaluate(COLLISIONS)
        == []
    )


def test_users_text_stays_text(show, incremental):
    [first] = incremental.trace([[HOSTILE, HOSTILE + "2"]])
    page = show(trace_html([with_second_reading(first, replace(first.sentence, upos=[HOSTILE] * 2), 1)]))
    states = page.evaluate(WALK, len(first.steps) + 1)
    assert HOSTILE in states[0]["line"]
    assert "<img" in page.inner_text(".effect")
    assert (page.evaluate("window.ran"), page.locator("img").count()) == (None, 0)
