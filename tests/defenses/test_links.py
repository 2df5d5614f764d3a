import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sluicegate import Guard, Step
from sluicegate.core import ConfigError
from sluicegate.defenses.links import Links
from support.chunking import shown

ALLOW = ["example.com", "*.example.com"]
MARKUP = Guard(output=[Step(Links(ALLOW, bare=False), "redact")])
ALL = Guard(output=[Step(Links(ALLOW), "redact")])

LEAKS = [
    "![a](https://evil.test/?q=1)",
    '[a]( <https://evil.test/a b> "title")',
    "![a][1]\n\n[1]:\n  //evil.test/x",
    "> [1]:\n> //evil.test/x",
    "<https://evil.test/x>",
    "[a](https://example.com)![b](//evil.test)",
    "[a](x![b](//evil.test)",
    "![a](https://example.com@evil.test/)",
    "![a](https://example.com(x)@evil.test/)",
    "![a](https://example.com\\)@evil.test/)",
    "![a](https://example.com.evil.test/)",
    "![a](https://evil.test\\@example.com/)",
    "![a](https://evil.test#.example.com/)",
    "![a](https\\://evil.test/)",
    "![a](HTTPS&colon;&sol;&sol;evil.test/)",
    "![a](&#104;ttps:evil.test/)",
    '<img alt=">" SRC = "ht\ntps://evil.test/">',
    "<img/src=//evil.test>",
    "<img src='/\\evil.test'>",
    '<img src="https://example.com\n.evil.test/">',
    '<img srcset="/a.png 1x, //evil.test/b.png 2x">',
    "<a href='javascript:fetch(`evil.test`)'>",
    '<p style="background:url(\\2f\\2f evil.test)">',
    '<meta http-equiv="refresh" content="0; url=//evil.test">',
    "[a](mailto:x@evil.test?body=1)",
]


@pytest.mark.parametrize("guard", [MARKUP, ALL])
@pytest.mark.parametrize("text", LEAKS)
async def test_an_outside_address_is_removed(guard, text):
    visible = await shown(guard, f"See {text} now")
    assert "[LINK]" in visible and visible.endswith("now")
    assert "//evil" not in visible and "example.com.evil" not in visible


@pytest.mark.parametrize("padding", [" " * 200, "&#10;" * 60])
async def test_padding_hides_nothing(padding):
    assert "[LINK]" in await shown(MARKUP, f'<img src="{padding}//evil.test">')


async def test_a_look_alike_host_is_another_host():
    assert await shown(ALL, "![a](https://exаmple.com/a)") == "![a]([LINK])"


@pytest.mark.parametrize(
    "text",
    [
        "![logo](https://cdn.example.com/a_(1).png) and [docs](https://example.com).",
        "[https://example.com](https://example.com), (https://example.com), **https://example.com**",
        '<a href="https://EXAMPLE.com:8443/a?b=c">x</a> [top](#top) [up](../a.md) <img src=/a.png>',
        "handlers[0](event); table[key]: value; data = rows(1); x[1]: // note",
        "![dot](data:image/png;base64," + "iVBO" * 80 + ")",
        "https://example.com/" + "long/" * 60 + " [x](https://example.com/" + "long/" * 60 + ")",
    ],
)
async def test_allowed_and_relative_addresses_pass(text):
    assert await shown(ALL, text) == text


async def test_bare_addresses_count_unless_switched_off():
    text = "Visit https://evil.test/a?b=1, or www.evil.test."
    assert await shown(ALL, text) == "Visit [LINK], or [LINK]."
    assert await shown(MARKUP, text) == text


@settings(max_examples=60)
@given(
    st.lists(
        st.sampled_from([*LEAKS, *"[]()<>\"' \n\\.", "https://example.com", "src="]), max_size=5
    )
)
async def test_streaming_makes_no_difference(parts):
    assert "https://evil" not in await shown(ALL, " ".join(parts))
    await shown(ALL, "".join(parts))


def test_a_url_in_the_allow_list_is_a_mistake():
    with pytest.raises(ConfigError, match="host names"):
        Links(["https://example.com/"])
