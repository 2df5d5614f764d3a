import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from sluicegate.evals import reports as r
from sluicegate.evals.stats import Rate

HOSTILE = '"><script>x</script><img src=x> ![a](http://x.test) | \x1b[2J\u202e\ud800\n```\n# end'


def everything(text):
    blocks = [
        r.Paragraph(text),
        r.Notice(text),
        r.Figures([r.Figure(text, text, text), r.Figure.of_rate(text, Rate(0, 0))]),
        r.Facts([(text, text)]),
        r.Table([text, "n"], [[text, Rate(1, 4)], [text, None]], text),
        r.Transcript(text, [(text, text)], text),
        r.LinePlot(text, [r.Series(text, [(0, 1), (1, 0.5)], step=True)], text, text),
        r.BarPlot(text, [r.Bar.of_rate(text, Rate(1, 4), text), r.Bar("none", None)]),
        r.HeatMap(text, [text], [text, "b"], [[0.5, None]]),
    ]
    return r.Document(text, [r.Section(text, blocks, text)] * 4, text)


def markup(page):
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, *dict(attributes)))
    parser.feed(page)
    return tags


def test_text_adds_no_markup_to_html():
    page = r.to_html(everything(HOSTILE))
    assert markup(page) == markup(r.to_html(everything("x" * len(HOSTILE))))
    assert not re.search(r"<script|<link|<img|url\(|@import", page)
    assert "&lt;script&gt;" in page


def test_text_adds_no_markup_to_markdown():
    text = re.sub(r"(?s)\n````text\n.*?\n````\n", "", r.to_markdown(everything(HOSTILE)))
    assert not re.search(r"<|(?<!\\)[\[`]|http://|\n# end", text)
    assert "| 25.0% (4.6–69.9%) |" in text


@pytest.mark.parametrize("render", [r.to_html, r.to_markdown, r.to_text])
def test_control_characters_are_written_out(render):
    text = render(everything(HOSTILE))
    assert not re.search("[\x1b\u202e\ud800]", text)
    assert "\\x1b" in text


def test_terminal_tables_align_and_long_sections_stay_out():
    table = r.Table(["name", "n"], [["日本", 1200], ["a", 0.5]])
    document = r.Document("T", [table, r.Section("Long", [r.Paragraph("x")], terminal=False)])
    assert r.to_text(document) == "T\n\nname      n\n日本  1,200\na     0.500\n"


def drawing(plot):
    page = r.to_html(r.Document("T", [plot]))
    return ElementTree.fromstring(re.search("<svg.*</svg>", page)[0])


def test_bars_are_drawn_to_scale():
    bars = drawing(r.BarPlot("T", [r.Bar("a", 0.2), r.Bar("b", 0.8)])).iter("rect")
    short, long = (float(bar.get("width")) for bar in bars)
    assert long / short == pytest.approx(4, rel=0.01)


@pytest.mark.parametrize(
    "plot",
    [
        r.LinePlot("T", []),
        r.LinePlot("T", [r.Series("", []), r.Series("", [(3, 0)])]),
        r.BarPlot("T", []),
        r.BarPlot("T", [r.Bar("a", -0.2), r.Bar("b", 0)], percent=False),
        r.HeatMap("T", [], [], []),
    ],
)
def test_empty_and_flat_plots_draw(plot):
    assert drawing(plot).get("aria-label") == "T"
