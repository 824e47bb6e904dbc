import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec

import pytest

from contextsync import ContextSyncError
from support.chats import append_turns, found
from support.devices import cli, cli_json
from support.waiting import eventually

pytest.importorskip("tokenizers", reason="needs the extra contextsync[semantic]")

# Read before each test's variables are cleared: they say how this machine reaches the hub.
HUB_ACCESS = {
    name: value
    for name, value in os.environ.items()
    if name.startswith(("HF_HUB_", "HF_ENDPOINT", "SSL_CERT")) or name.upper().endswith("_PROXY")
} | {"HF_HUB_OFFLINE": None}
CHATS = {
    "pets": "My puppy keeps chewing the sofa.",
    "money": "The invoice was paid twice.",
    "food": "Knead the dough for ten minutes.",
}


@pytest.fixture
def library(history, scratch_home):
    for name, text in CHATS.items():
        append_turns(scratch_home, name, text)
    history.imports.agents()
    return history


def test_without_vectors_hybrid_is_lexical_with_a_note_and_downloads_nothing(library):
    answer = library.search("invoice", mode="hybrid")
    assert (answer.results[0].conversation_id, "contextsync embed" in answer.notes[0]) == ("money", True)
    assert not library.paths.models.exists()


def test_wordllama_finds_by_meaning_even_at_the_end_of_a_long_turn(library, scratch_home):
    if not find_spec("wordllama"):  # Importing it would configure logging.
        pytest.skip("needs WordLlama")
    append_turns(
        scratch_home, "long", "The build compiles every module. " * 120 + "Our kitten scratches the curtains. " * 12
    )
    library.imports.refresh()
    assert library.embed().model == "wordllama"
    assert not library.paths.models.exists()
    assert found(library, "dog destroys furniture") == []
    assert found(library, "dog destroys furniture", mode="hybrid")[0] == "pets"
    assert found(library, "cat claws drapes", mode="hybrid")[0] == "long"


def test_setup_without_the_hub_says_so_and_uses_the_built_in_model(library):
    if not find_spec("wordllama"):
        pytest.skip("needs WordLlama")
    assert "The built-in model, which finds less, is used instead" in cli("setup", "--yes", "--embed").stderr
    assert found(library, "dog destroys furniture")[0] == "pets"


@pytest.mark.downloads
def test_setup_fetches_the_model_beside_its_other_work_and_the_worker_embeds(history, scratch_home):
    append_turns(scratch_home, "many", *(f"Step {number} of the build" for number in range(100)), CHATS["pets"])
    append_turns(scratch_home, "later", *(f"Release {number} is out" for number in range(100)))
    done = cli("setup", "--yes", "--embed", env=HUB_ACCESS, as_process=True)
    assert "in the background" in done.stderr and "built-in model" not in done.stderr
    assert "%|" not in done.stderr  # The hub's progress bar would show that setup itself had downloaded it.
    eventually(lambda: "has read" not in cli("sync", "status").stdout)
    assert "puppy" in history.search("dog destroys furniture").results[0].snippet


@pytest.mark.downloads
def test_the_real_model_finds_by_meaning(library, scratch_home):
    assert cli_json("embed", "--model", "Xenova/all-MiniLM-L6-v2", env=HUB_ACCESS, as_process=True)["added"] == 3
    assert not list(scratch_home.rglob("deviceid"))
    assert found(library, "dog destroys furniture") == []
    assert found(library, "dog destroys furniture", mode="hybrid")[0] == "pets"
    assert "pets" not in found(library, "dog destroys furniture -sofa", mode="hybrid")

    library.save("Bread", "Bake it hot.")
    assert "1 of 4 messages" in library.search("bake", mode="hybrid").notes[0]
    [folder] = library.paths.models.iterdir()
    assert library.embed(model=str(folder)).added == 4
    library.removals.forget_conversation("pets")
    assert "pets" not in found(library, "dog destroys furniture", mode="hybrid")
    assert library.embed().added == 0


@pytest.mark.downloads
def test_the_real_reranker_lifts_the_answer_and_may_go_away(library, scratch_home):
    from contextsync.search.semantic.cross_encoder import CrossEncoder

    append_turns(scratch_home, "asking", "Cache entries live in a cache. Long cache entries, short cache entries.")
    append_turns(scratch_home, "answer", "Entries live in the cache for ten minutes, and after that long they expire.")
    library.imports.refresh()
    question = "how long do entries live in a cache?"
    cli_json("embed", env=HUB_ACCESS, as_process=True)
    before = found(library, question, mode="hybrid")
    cli_json("embed", "--rerank", env=HUB_ACCESS, as_process=True)
    assert (before[0], found(library, question, mode="hybrid")[0]) == ("asking", "answer")
    assert found(library, "entries live in a cache", mode="hybrid")[0] == "asking"  # It holds that literally.

    # The scores that the model's makers publish for this example.
    [folder] = library.paths.models.glob("cross-encoder*")
    passages = {
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.": 8.607,
        "Berlin is well known for its museums.": -4.320,
    }
    model = CrossEncoder(folder)
    for passage, score in passages.items():
        assert model.score("How many people live in Berlin?", passage) == pytest.approx(score, abs=0.01)

    (folder / "config.json").write_text("{")
    answer = cli_json("search", question, "--mode", "hybrid", as_process=True)  # This one has the model loaded.
    assert answer["results"][0]["conversation_id"] == "asking"
    assert "embed --rerank" in answer["notes"][0]
    cli_json("embed", "--rerank", env=HUB_ACCESS, as_process=True)
    assert cli_json("search", question, "--mode", "hybrid")["results"][0]["conversation_id"] == "answer"
    library.embed(rerank=False)
    assert found(library, question, mode="hybrid") == before


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        self.server.seen += texts
        vectors = [[1.0, 9.0 * ("puppy" in text or "dog" in text)] for text in texts]
        reply = {"embeddings": vectors} if self.path == "/api/embed" else {"data": [{"embedding": v} for v in vectors]}
        status = b"500" if len(self.server.seen) > self.server.fails_after else b"200"
        status = b"400" if max(map(len, texts)) > 500 else status
        self.wfile.write(b"HTTP/1.0 %b OK\r\n\r\n%b" % (status, json.dumps(reply).encode()))


@pytest.mark.parametrize("route", ["", "/v1", "/api/embed"])
def test_an_endpoint_embeds_newest_first_resumes_and_may_go_away(library, scratch_home, route):
    append_turns(scratch_home, "long", *(f"turn {n}" for n in range(40)))
    library.imports.refresh()
    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.seen, server.fails_after = [], 33
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        with pytest.raises(ContextSyncError, match="500"):
            library.embed(model="any", endpoint=f"http://127.0.0.1:{server.server_port}{route}")
        assert server.seen[1] == "turn 39"
        server.fails_after = 999
        assert library.embed().added == 43 - 32
        assert found(library, "dog", mode="hybrid") == ["pets"]

        library.save("Long", "图表数据库" * 400)
        library.save("Short", "In the same batch.")
        assert library.embed().added == 2

        server.fails_after = 0
        answer = library.search("invoice", mode="hybrid")
        assert (answer.results[0].conversation_id, "lexical" in answer.notes[0]) == ("money", True)
        server.shutdown()
