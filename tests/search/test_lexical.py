from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from contextsync import UsageError
from contextsync.search import lexical
from support.chats import START, append_turns, chatgpt_chat, found, write_export


@pytest.fixture
def library(history, scratch_home):
    def holding(**chats):
        for session, turns in chats.items():
            turns, options = turns if isinstance(turns, tuple) else (turns, {})
            append_turns(scratch_home, session, *([turns] if isinstance(turns, str) else turns), **options)
        history.imports.agents("claude-code")
        return history

    return holding


@pytest.mark.parametrize(
    ("text", "queries"),
    [
        ("call getUserName first", ["getUserName", "getusername", "user name", "get_user_name", "getUser*"]),
        ("set max_retry_count", ["max_retry_count", "maxRetryCount", "retry"]),
        ("the HTTPServerError again", ["server error", "HTTPServerError"]),
        ("edit src/auth/login.py", ["src/auth/login.py", "login.py"]),
        ("push with --force-with-lease", ["--force-with-lease"]),
        ("run tar -xzf it", ["tar -xzf", "-xzf"]),
        ("bind 10.0.3.7:8080", ["10.0.3.7", "10.0.3.7:8080"]),
        ("written in C++ mostly", ["C++", "c++ code"]),
        ("ported to F#", ["F#"]),
        ("请解释这张图表的含义", ["图表", "这张图表是什么意思"]),
        ("データベースの設定を変更した", ["設定", "ﾃﾞｰﾀﾍﾞｰｽ"]),
        ("데이터베이스를 백업했다", ["백업", "데이터베이스"]),
        ("ฉันชอบกินข้าวผัด", ["ข้าวผัด"]),
        ("Ошибка в ёмкости", ["ошибка", "ЕМКОСТИ"]),
        ("a café in Łódź, on the Straße", ["cafe", "lodz", "Łódź", "strasse"]),
        ("a plain resume", ["résumé"]),
        ("⚠️warning, we chose Postgres", ["warning", "what did we choose?"]),
    ],
)
def test_text_is_found_and_highlighted_as_people_type_it(library, text, queries):
    history = library(wanted=text, other="c or f, tar and 10 of 7 other words")
    for query in queries:
        hit = history.search(query).results[0]
        assert (hit.conversation_id, bool(hit.highlights)) == ("wanted", True), query


def test_the_literal_query_outranks_its_words(library):
    history = library(
        words="os path join join path os", literal="a long remark in which os.path.join is only mentioned once"
    )
    assert found(history, "os.path.join") == ["literal", "words"]


def test_phrases_are_required_and_exclusions_exclude(library):
    history = library(a="the dead letter queue", b="a letter to the dead", c="dead letter in rabbitmq")
    assert sorted(found(history, '"dead letter"')) == ["a", "c"]
    assert sorted(found(history, "letter -rabbitmq")) == ["a", "b"]
    assert found(history, 'letter -"dead letter"') == ["b"]


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.sampled_from([*"\"'*-^:(){}+#\\%\0\ud83d图İ ", "AND", "NOT ", "NEAR(", "text:", "in May ", "word"])
        | st.text(max_size=2),
        max_size=8,
    )
)
def test_no_query_is_an_error(history, pieces):
    if not history.paths.library.exists():
        history.save("word", "word AND 图 İ")
    query = "".join(pieces)
    for options in ({}, {"commands": True}, {"file": query or "x"}):
        assert isinstance(history.search(query, **options).results, tuple)


def test_an_id_or_a_link_goes_straight_there(history, tmp_path):
    history.imports.path(
        write_export(tmp_path, chatgpt_chat("68a1-f00d", "first", "second"), chatgpt_chat("x", "about 68a1-f00d"))
    )
    second = history.show("68a1-f00d").messages[1].record_id
    for query, text in {
        "68a1-f00d": "first",
        "https://chatgpt.com/g/g-1/c/68a1-f00d?x=1": "first",
        second: "second",
    }.items():
        assert [hit.snippet for hit in history.search(query).results] == [text]


@pytest.mark.parametrize(
    ("slip", "word"), [("kuberentes", "kubernetes"), ("postgress", "postgres"), ("authentification", "authentication")]
)
def test_a_misspelling_falls_back_and_says_so(library, slip, word):
    answer = library(a="kubernetes authentication for postgres").search(slip)
    assert [hit.conversation_id for hit in answer.results] == ["a"]
    assert f'"{word}"' in answer.notes[0]


def test_time_words_steer_and_filters_filter(library):
    history = library(
        **{f"m{month}": (f"deploy plan {'x' * month}", {"start": START.replace(month=month)}) for month in (2, 3, 6)}
    )
    now = datetime(2026, 6, 11, tzinfo=UTC)
    assert found(history, "deploy plan", now=now) == ["m6", "m3", "m2"]
    assert found(history, "deploy plan in March", now=now)[0] == "m3"
    assert found(history, "deploy plan last week", now=now.replace(month=2))[0] == "m2"
    assert found(history, "deploy", since="2026-03", until="2026-03-02") == ["m3"]
    with pytest.raises(UsageError, match="2026-03-14"):
        history.search("deploy", since="whenever")


def test_latest_outweighs_a_better_match_and_spans_count_from_now(library):
    recent = {"start": datetime.now(UTC) - timedelta(days=2)}
    history = library(
        old="schema schema", new=("schema, among several other words", recent), none="filler", more="filler too"
    )
    assert found(history, "schema") == ["old", "new"]
    assert found(history, "latest schema") == ["new", "old"]
    assert (found(history, "schema", since="7d"), found(history, "schema", until="1w")) == (["new"], ["old"])


def test_filters(library):
    history = library(a=["cache question", "cache answer"], b=("cache elsewhere", {"project": "blog"}))
    note = history.save("Caching", "cache note").conversation_id
    assert [hit.snippet for hit in history.search("cache", role="assistant").results] == ["cache answer"]
    assert (found(history, "cache", project="blog"), found(history, "cache", provider="note")) == (["b"], [note])
    assert "filters" in history.search("cache", device="another").notes[0]


def test_titles_and_notes_count_more_and_a_replaced_note_links_forward(library):
    history = library(
        titled=("tune the pool", {"title": "Pool size"}), untitled="tune a pool", only=("hello", {"title": "Zebra"})
    )
    assert (found(history, "pool"), found(history, "zebra")) == (["titled", "untitled"], ["only"])
    old = history.save("Decision", "the pool is ten")
    new = history.save("Decision", "the pool is now twenty", supersedes=old.conversation_id)
    hits = [hit for hit in history.search("pool").results if hit.title != "Pool size"]
    assert [hit.conversation_id for hit in hits] == [new.conversation_id, "untitled", old.conversation_id]
    assert hits[-1].superseded_by == history.show(old.conversation_id).superseded_by == new.conversation_id


def test_boilerplate_does_not_crowd_the_page(library):
    history = library(
        **{f"fork{n}": ["lint lint rules"] * 20 for n in range(20)}, real="we finally turned that lint off for tests"
    )
    assert found(history, "lint")[1] == "real"


def test_a_snippet_reaches_deep_into_a_message(library):
    [hit] = (
        library(long="filler words " * 20_000 + "the consumer retried twice " + "more filler " * 500)
        .search("retries")
        .results
    )
    [(start, end)] = hit.highlights
    assert (hit.snippet[start:end], hit.snippet[0], hit.snippet[-1]) == ("retried", "…", "…")
    assert 80 < start < 160


def test_activity_is_searched_only_on_request(library):
    def using(name, **arguments):
        return [{"type": "tool_use", "name": name, "input": arguments}]

    history = library(
        a=[
            "fix login",
            using("Edit", file_path="/srv/shop/src/auth.py"),
            "again",
            using("Bash", command="docker run -it x"),
        ],
        b="fix logout",
    )
    assert (found(history, "docker"), found(history, "auth.py"), history.stats().messages) == ([], [], 3)
    assert found(history, "", file="src/auth.py") == found(history, "", file="/srv/shop/src/auth.py") == ["a"]
    assert (found(history, "fix", file="auth.py"), found(history, "", file="oauth.py")) == (["a"], [])
    [hit] = history.search("docker -it", commands=True).results
    assert [message.text for message in history.read(hit.record_id, context=0).messages] == ["again"]


def test_the_shortlist_finds_what_scoring_everything_does(library, monkeypatch):
    words = {"alpha": 2, "beta": 3, "gamma": 7, "delta": 31}
    chats = {
        f"s{c}": [
            " ".join([*(w for w, step in words.items() if n % step == 0), f"n{n}"]) for n in range(c * 50, c * 50 + 50)
        ]
        for c in range(20)
    }
    history = library(**chats)
    queries = ["alpha beta gamma", "delta alpha", "gamma"]
    plain = [history.search(query).results for query in queries]
    monkeypatch.setattr(lexical, "_SHORTLIST", 60)
    assert [history.search(query).results for query in queries] == plain


def test_a_term_too_common_to_list_still_counts(library, monkeypatch):
    history = library(filler=[f"common {n}" for n in range(30)], both="rare common", one="rare other")
    plain = found(history, "common rare", limit=2)
    monkeypatch.setattr(lexical, "_MOST_OF_ONE_TERM", 10)
    assert found(history, "common rare", limit=2) == plain == ["both", "one"]
    assert len(found(history, "common rare")) == 10
