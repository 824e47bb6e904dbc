import json

import pytest

from contextsync import SourceError
from support.chats import texts

LINK = "https://gemini.google.com/app/abc123"
ANSWER = "<p>About <b>nine</b> metres.</p><script>alert(1)</script><pre>  keep\n    this</pre>"
SHOWN = "About nine metres.\n\n```\n  keep\n    this\n```"


def record(title, minute, **more):
    return {"header": "Gemini Apps", "title": title, "time": f"2026-04-12T19:{minute}:31.123Z"} | more


def page(time, product="Gemini Apps"):
    return (
        f'<!doctype html><html><style>.outer-cell {{}}</style><div class="outer-cell"><div class="header-cell">'
        f'<p class="mdl-typography--title">{product}<br></p></div><div class="content-cell">Prompted\u00a0How deep?<br>'
        f"{time}<br>{ANSWER}</div>"
        f'<div class="content-cell mdl-typography--caption"><a href="{LINK}">chat</a></div></div>'
    )


def takeout(tmp_path, name, text):
    folder = tmp_path / "Takeout" / "Mon activité" / "Applications Gemini"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text, encoding="utf-8")
    return tmp_path / "Takeout"


def test_records_are_grouped_by_chat_and_the_rest_stand_alone(history, tmp_path):
    records = [
        record("Prompted And at low tide?", 40, details=[{"url": LINK}]),
        record("Prompted Unrelated", 36, safeHtmlItem=[{"html": "Yes."}]),
        record("Selected preferred draft", 35),
        record("Prompted How deep?", 34, titleUrl=LINK, safeHtmlItem=[{"html": ANSWER}]),
    ]
    report = history.imports.path(takeout(tmp_path, "MonActivité.json", json.dumps(records)))
    assert (report.added, report.skipped) == (2, 1)
    assert texts(history, LINK) == ["How deep?", SHOWN, "And at low tide?"]


@pytest.mark.parametrize("time", ["Apr 12, 2026, 3:34:31\u202fPM EDT", "Apr 13, 2026, 1:04:31 AM GMT+5:30"])
def test_the_web_page_gives_the_same_conversation_as_the_json(history, tmp_path, time):
    history.imports.path(takeout(tmp_path, "MyActivity.html", page(time)))
    assert texts(history, "abc123") == ["How deep?", SHOWN]
    same = [record("Prompted How deep?", 34, titleUrl=LINK, safeHtmlItem=[{"html": ANSWER}])]
    assert history.imports.path(takeout(tmp_path, "MyActivity.json", json.dumps(same))).unchanged == 1


def test_a_page_in_another_language_asks_for_json(history, tmp_path):
    with pytest.raises(SourceError, match="as JSON"):
        history.imports.path(takeout(tmp_path, "a.html", page("10 de mai. de 2026, 03:46:09 BRT")))


def test_another_products_activity_is_not_taken(history, tmp_path):
    with pytest.raises(SourceError, match="not an export"):
        history.imports.path(takeout(tmp_path, "a.html", page("Apr 12, 2026, 3:34:31 PM EDT", "Maps")))
