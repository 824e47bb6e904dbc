import urllib.error
import urllib.request

import pytest

from support.browsers import expect
from support.chats import FIXTURES, append_turns
from support.sessions import Session
from support.waiting import eventually, serving

pytestmark = pytest.mark.long

TYPED = "rm *.pyc *.log\n    pkg/__init__.py"
HOSTILE = (
    'needle <img src=x onerror="window.owned=1"><script>window.owned=1</script> [click](javascript:window.owned=1) '
    '![tracker](http://127.0.0.1:9/pixel)\n\n```"><script>window.owned=1</script>\n<b>code</b>\n```'
)


@pytest.fixture
def link(history, scratch_home):
    append_turns(
        scratch_home, "plain", "😀 Kafka retries?", "**Five.**\n\n```python\nimport kafka\n```", title="Retries"
    )
    append_turns(scratch_home, "hostile", HOSTILE, title=HOSTILE, project="<i>blog")
    history.imports.agents()
    history.imports.path(FIXTURES / "web" / "chatgpt-split")
    with serving("serve") as link:
        yield link


def test_every_request_needs_the_token(link):
    base = link.partition("?")[0]
    requests = [base + path for path in ("", "app.js", "api/overview", "api/search?q=a&token=wrong", "nothing")]
    for request in [*requests, urllib.request.Request(link, headers={"Host": "site.example"})]:
        with pytest.raises(urllib.error.HTTPError, match=r"40[13]") as refusal:
            urllib.request.urlopen(request)
        refusal.value.close()


@pytest.mark.xdist_group("viewer")
def test_by_keyboard_through_a_long_chat_with_hostile_text_and_on_a_phone(link, page, history, scratch_home):
    page.goto(link)
    expect(page.locator(".card").filter(has_text="Retries")).to_contain_text("contextsync resume plain")
    page.keyboard.type("retries")
    page.keyboard.press("Enter")
    expect(page.locator("article.target mark")).to_have_text("retries")
    expect(page.locator("article strong")).to_have_text("Five.")
    expect(page.locator("article pre .kn")).to_have_text("import")

    session = Session(scratch_home, "long").ask(TYPED).reply("| a |\n|--:|\n| 1 |\n\nhttps://example.org/x")
    session.fail("make", "boom").edit("cart.py", "x = 1")
    for number in range(400):
        session.ask(f"request {number}").reply("filler\n\n" * 60 * (number == 200) + f"answer{number}x")
    history.imports.agents()
    page.keyboard.press("/")
    page.keyboard.type("answer200x")
    page.keyboard.press("Enter")
    expect(page.locator("article.target mark")).to_have_text("answer200x")
    expect(page.locator("article.target mark")).to_be_in_viewport()
    page.reload()
    expect(page.locator("#query")).to_have_value("answer200x")
    expect(page.locator("article.target mark")).to_be_in_viewport()
    assert page.locator("article").count() < 200
    page.keyboard.press("End")
    expect(page.get_by_text("answer399x")).to_be_in_viewport()
    page.keyboard.press("Home")
    expect(page.locator("article").first).to_contain_text("rm *.pyc")
    assert page.locator(".typed").first.inner_text() == TYPED
    expect(page.locator("td.right")).to_have_css("text-align", "right")
    expect(page.locator("a[href='https://example.org/x']")).to_be_visible()
    page.keyboard.press("f")
    page.keyboard.type("boom")
    page.keyboard.press("Enter")
    expect(page.locator("details[open] mark")).to_have_text("boom")

    page.goto(f"{link}#conversation=hostile")
    expect(page.locator("main")).to_contain_text("<script>window.owned=1</script>")
    assert page.locator("main img, main script, a[href^=javascript]").count() == 0
    assert page.evaluate("window.owned") is None
    page.goto(f"{link}#page=blame&file=cart.py")
    expect(page.locator(".rows a")).to_contain_text("changed")
    page.goto(f"{link}#page=privacy")
    expect(page.locator("main table")).to_contain_text("shop")
    page.goto(f"{link}#conversation=00000202-0000-4000-8000-000000000000")
    expect(page.locator("article img")).to_have_js_property("naturalWidth", 1)

    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.locator("#theme").click()
    expect(page.locator("body")).not_to_have_css("background-color", light)
    page.set_viewport_size({"width": 380, "height": 700})
    expect(page.locator("nav")).to_be_hidden()
    page.get_by_text("← Results").click()
    expect(page.locator("nav")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 380

    for number in range(130):
        append_turns(scratch_home, f"more{number}", "hello")
    history.imports.agents()
    total = history.stats().conversations
    eventually(
        lambda: (
            page.evaluate(
                "document.querySelector('nav').scrollTop = 1e9, document.querySelectorAll('#results a').length"
            )
            == total
        )
    )
