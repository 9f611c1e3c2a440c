"""Nothing overflows or is cut off: on a phone, on a screen and on paper."""

import re

import pypdfium2
import pytest

from segmill.store.store import Store

JOBS = pytest.mark.parametrize("name", ["sparse", "crowded"])
# Each piece of text must lie within its cell, and within its panel.
OVERFLOWING = """() => {
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), found = [];
    while (texts.nextNode()) {
        const range = document.createRange(), parent = texts.currentNode.parentElement;
        range.selectNode(texts.currentNode);
        const own = range.getBoundingClientRect();
        for (const holder of ["td, th, .badge", ".panel, .card, #findings, body"]) {
            const box = parent.closest(holder)?.getBoundingClientRect();
            if (own.width && box && (own.left < box.left - 1 || own.right > box.right + 1
                || own.top < box.top - 1 || own.bottom > box.bottom + 1))
                found.push(texts.currentNode.data);
        }
        if (parent.matches(".heat td") && range.getClientRects().length > 1)
            found.push(texts.currentNode.data);
    }
    return found;
}"""


def brightness(page, style):
    colour = page.evaluate(f"getComputedStyle(document.body).{style}")
    return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3


@JOBS
@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_on_a_screen(request, view, name, width, theme):
    page = view(request.getfixturevalue(name), width, theme)
    assert page.evaluate(OVERFLOWING) == []
    lighter_text = brightness(page, "color") - brightness(page, "backgroundColor")
    assert lighter_text > 150 if theme == "dark" else lighter_text < -150


def test_the_search_for_overflow_finds_one(sparse, view):
    page = view(sparse, 390)
    page.evaluate("document.body.style.overflowWrap = 'normal'")
    assert any("high_value" in text for text in page.evaluate(OVERFLOWING))


@JOBS
def test_on_a4_paper(request, view, name):
    page = view(job := request.getfixturevalue(name), theme="dark")
    sheets = [s.get_textpage() for s in pypdfium2.PdfDocument(page.pdf(format="A4"))]
    texts = [sheet.get_text_bounded() for sheet in sheets]
    headings = {*page.locator("h2, h3:not(.card h3)").all_inner_texts()}
    assert headings.isdisjoint(text.splitlines()[-1].strip() for text in texts)

    printed = re.sub(r"\s", "", "".join(texts))
    for text in page.locator(".heat tbody tr, .sweep tbody tr, .checks li").all_inner_texts():
        assert re.sub(r"\s", "", text) in printed
    for segment in Store.of(job).run().segments:
        assert segment.segment_name.replace(" ", "") in printed

    # The width of A4 within its margins.
    page.set_viewport_size({"width": 703, "height": 1000})
    page.emulate_media(media="print")
    assert page.evaluate(OVERFLOWING) == []
    assert brightness(page, "color") < 50


def test_every_segment_has_a_line_and_a_named_column(crowded, view):
    page, store = view(crowded), Store.of(crowded)
    ever = store.query("select segment_id, is_current from dim_segments")
    lines = page.locator(".series").evaluate_all("all => all.map(g => +g.dataset.segment)")
    assert sorted(lines) == sorted(ever.segment_id)
    assert page.locator(".sizes .retired").count() == (~ever.is_current).sum() > 0
    described = {s.segment_name for s in store.run().segments if s.size >= 5}
    assert {*page.locator("#profiles .name").all_text_contents()} == described
