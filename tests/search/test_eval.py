from support.chats import append_turns
from support.devices import cli, cli_json


def test_eval_keeps_its_scores_and_shows_a_decline(history, scratch_home, tmp_path):
    append_turns(scratch_home, "money", "The invoice was paid twice.")
    append_turns(scratch_home, "food", "Knead the dough.")
    history.imports.agents()
    questions = tmp_path / "questions.jsonl"
    questions.write_text('{"query": "paid invoice", "expected": "money"}\n{"query": "dough", "expected": ["food"]}\n')
    assert cli_json("eval", questions)["score"]["hit_at_1"] == 1
    history.save("Paid invoice", "paid invoice")
    report = cli_json("eval", questions)
    assert (report["previous"]["hit_at_1"], report["score"]["hit_at_1"], report["declined"]) == (
        1,
        0.5,
        ["paid invoice"],
    )
    questions.write_text("just words")
    assert "not a question set" in cli("eval", questions, expect=1).stderr
