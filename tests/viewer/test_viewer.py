import urllib.error
import urllib.request

import pytest

from support.browsers import loopback_chromium
from support.chats import FIXTURES, append_turns
from support.waiting import serving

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


@pytest.mark.xdist_group("live")
def test_in_a_real_browser(link, tmp_path):
    launcher = loopback_chromium(tmp_path)
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=launcher) as browser:
        page, requests, errors = browser.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(link)
        expect(page.locator(".chart > div")).to_have_count(12)
        page.get_by_role("button", name="By device").click()

        page.keyboard.press("/")
        page.keyboard.type("retries")
        expect(page.locator("#results mark")).to_have_text(["retries"])
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        expect(page.locator("article strong")).to_have_text("Five.")
        expect(page.locator("article pre .kn")).to_have_text("import")
        page.reload()
        expect(page.locator("article.target")).to_contain_text("Kafka retries?")

        page.get_by_label("Project").select_option("<i>blog")
        expect(page.locator("#results a")).to_have_count(1)
        page.locator("#results a").click()
        expect(page.locator("main")).to_contain_text("<script>window.owned=1</script>")
        assert page.locator("main img, main script, main b:not(.facts b), a[href^=javascript]").count() == 0
        assert page.evaluate("window.owned") is None

        page.goto(f"{link}#conversation=00000202-0000-4000-8000-000000000000")
        expect(page.locator("article img")).to_have_js_property("naturalWidth", 1)

        light = page.evaluate("getComputedStyle(document.body).backgroundColor")
        page.emulate_media(color_scheme="dark")
        expect(page.locator("body")).not_to_have_css("background-color", light)
        page.set_viewport_size({"width": 360, "height": 700})
        expect(page.locator("nav")).to_be_hidden()
        page.get_by_text("← Results").click()
        expect(page.locator("nav")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

    assert errors == []
    assert all(url.startswith(link.partition("?")[0]) for url in requests)
