import pytest

from contextsync.servers.viewer.markup import as_typed, render, shown_text, without_marks

AS_WRITTEN = [
    r"\( \frac{a}{b} \) and \[ x_1 + y_2 \]",
    "see pkg/__init__.py and __main__",
    "C#, rm *.tmp and *.log",
    "2*3*4 and 2**x**2",
    "src/*/*.py and **/*.ts or **/*.js",
    "f(*args, **kwargs)",
    "write &lt; for <",
    "SELECT COUNT(*) FROM a; SELECT COUNT(*) FROM b",
    "char *p, int* q and $a^*b^*$",
    "https://example.org/caf%C3%A9",
    "[1]: https://example.org/a",
]


@pytest.mark.parametrize("text", AS_WRITTEN)
def test_text_is_shown_as_it_was_written(text):
    assert shown_text(render(text)).strip() == text
    assert shown_text(as_typed(text)) == text
    assert without_marks(text)[0] == text


@pytest.mark.parametrize(
    "text", ["**Five.** Then", "it is **five**, or", "(**five**)", "这是**重点**了", "**`a.py`**: x"]
)
def test_emphasis_is_still_rendered(text):
    assert "<strong>" in render(text)


def test_an_excerpt_loses_its_markdown_and_keeps_its_highlights():
    text = "## Plan **Five retries** in ```python retry(5) ```"
    shown, spans = without_marks(text, [(text.index("retries"), text.index("** in"))])
    assert shown.split() == ["Plan", "Five", "retries", "in", "retry(5)"]
    assert [shown[start:end] for start, end in spans] == ["retries"]


def test_only_what_was_pasted_is_in_a_fixed_font():
    html = as_typed("why?\n\ndef f():\n    pass\n\nand\n```\na\n\nb\n```")
    assert [part.partition("</span>")[0] for part in html.split('<span class="pasted">')[1:]] == [
        "def f():\n    pass",
        "```\na\n\nb\n```",
    ]


def test_a_table_loses_no_cell_and_a_list_keeps_its_numbers():
    assert "counts lines" in render("| a | b |\n|-|-|\n| `ls | wc` | counts lines |")
    assert "<table>" in render("| a | b |\n|-|-|\n| `ls \\| wc` | counts lines |")
    assert 'value="7"' in render("1. a\n1. b\n7. c")
