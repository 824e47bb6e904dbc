"""The viewer when an answer arrives after the person, or an import, has moved on."""

from contextlib import contextmanager

import pytest

from support.browsers import expect
from support.chats import append_turns
from support.waiting import eventually, serving

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("viewer")]
HOLD = """route => {
  const real = fetch, held = window.held = [];
  window.fetch = (url, options) => !url.startsWith(`api/${route}?`) ? real(url, options) : new Promise((go, fail) => {
    held.push(() => {
      const reply = real(url, options);
      go(reply);
      return reply.then(answer => answer.clone().text());
    });
    options.signal?.addEventListener("abort", () => fail(options.signal.reason));
  });
  window.release = async () => {
    window.fetch = real;
    await Promise.allSettled(held.map(send => send()));
    await new Promise(drawn => setTimeout(drawn, 200));
  };
}"""


@contextmanager
def holding(page, route):
    """Hold the page's requests to a route until the block ends. Yield a function that counts them."""
    page.evaluate(HOLD, route)
    yield lambda: page.evaluate("held.length")
    page.evaluate("release()")


def test_a_late_answer_never_stands_for_a_later_question(page, history, scratch_home):
    append_turns(scratch_home, "fruit", "an apple", "a pear", "an apple again")
    append_turns(scratch_home, "nuts", "a walnut")
    history.imports.agents()
    with serving("serve") as link:
        page.goto(f"{link}#q=walnut")
        rows, query = page.locator("#results a"), page.locator("#query")
        expect(rows).to_contain_text("walnut")
        expect(page.locator("#health")).not_to_be_empty()

        with holding(page, "search") as asked:
            query.fill("apple")
            eventually(asked)
            query.fill("walnut")
            eventually(lambda: "walnut" in page.evaluate("location.hash"))
        expect(rows).to_have_count(1)

        with holding(page, "search") as asked:
            query.fill("pear")
            eventually(asked)
            query.press("Enter")
            before = asked()
            history.save("Note", "an import makes the list ask again")
            eventually(lambda: asked() > before)
        expect(page.locator("article.target mark")).to_have_text("pear")

        with holding(page, "find") as asked:
            page.locator("#find").fill("apple")
            page.locator("#find").press("Enter")
            page.locator("#find").press("Enter")
            assert asked() == 1
        expect(page.locator("#tally")).to_have_text("2 of 2")

        with holding(page, "find"):
            page.locator("#find").fill("again")
            page.locator("#find").press("Enter")
            page.locator("#find").fill("something else")
        assert "again" not in page.evaluate("location.hash")
