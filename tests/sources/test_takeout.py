import json
import tracemalloc

import pytest

from contextsync import SourceError
from contextsync.sources.exports import read_export
from contextsync.sources.model import Tally
from support.chats import texts, zipped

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


def exchange(word, minute, **more):
    return record(f"Prompted {word}", minute, titleUrl=LINK, safeHtmlItem=[{"html": word.upper()}]) | more


@pytest.mark.parametrize("order", ["old new", "new old", "both"])
def test_turns_that_google_has_expired_stay_in_their_chat(history, tmp_path, order):
    takeout(tmp_path / "both" / "old", "a.json", json.dumps([exchange("b", 20), exchange("a", 10)]))
    takeout(tmp_path / "both" / "new", "a.json", json.dumps([exchange("c", 30), exchange("b", 20)]))
    folders = [tmp_path / "both" / name.removeprefix("both") for name in order.split()]
    for folder in folders:
        history.imports.path(folder)
    assert [history.imports.path(folder).unchanged for folder in folders] == [1] * len(folders)
    assert texts(history, LINK) == ["a", "A", "b", "B", "c", "C"]


def test_a_forgotten_turn_is_not_brought_back_by_joining_takeouts(history, tmp_path):
    old = takeout(tmp_path / "old", "a.json", json.dumps([exchange("b", 20), exchange("a", 10)]))
    history.imports.path(old)
    history.removals.forget_message(history.show(LINK).messages[1].record_id)
    for folder in (takeout(tmp_path / "new", "a.json", json.dumps([exchange("c", 30)])), old):
        history.imports.path(folder)
        assert texts(history, LINK) == ["a", "b", "B", "c", "C"]


def test_an_upload_is_kept_from_whichever_part_holds_it(history, tmp_path):
    activity = [exchange("a", 10, attachedFiles=["chart.png"], imageFile="chart.png")]
    (tmp_path / "parts").mkdir()
    for name, files in {
        "1": {"Takeout/Drive/chart.png": "another file", "Takeout/Gemini Apps/MyActivity.json": activity},
        "2": {"Takeout/Gemini Apps/chart.png": "the chart"},
    }.items():
        (tmp_path / "parts" / f"takeout-{name}.zip").write_bytes(zipped(files))
    history.imports.path(tmp_path / "parts")
    [asset] = history.show(LINK).messages[0].assets
    assert (asset.name, history.asset(asset.asset_id).data) == ("chart.png", b"the chart")


def test_a_page_that_is_cut_off_is_refused(history, tmp_path):
    with pytest.raises(SourceError, match=r"a\.html is cut off"):
        history.imports.path(takeout(tmp_path, "a.html", page("Apr 12, 2026, 3:34:31 PM EDT").partition("metres")[0]))


@pytest.mark.parametrize("name", ["a.json", "a.html"])
def test_memory_follows_the_largest_chat(tmp_path, name):
    answer, count = "x" * 200_000, 150
    if name == "a.json":
        text = json.dumps([record(f"Prompted {n}", 10, safeHtmlItem=[{"html": answer}]) for n in range(count)])
    else:
        cell = page("Apr 12, 2026, 3:34:31 PM EDT").replace(ANSWER, answer)
        text = "".join(cell.replace("abc123", f"chat{n}") for n in range(count))
    folder = takeout(tmp_path, name, text)
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_export(folder, None, Tally(), lambda *_: None)) == count
        assert tracemalloc.get_traced_memory()[1] < len(text) / 2
    finally:
        tracemalloc.stop()
