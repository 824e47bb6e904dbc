"""Save a decision, find it again, and read around the best hit.

python examples/search_history.py
"""

import tempfile

from contextsync import History


def main() -> None:
    # History() with no arguments opens your own library. This one is thrown away.
    with tempfile.TemporaryDirectory() as home:
        history = History(home=home)
        history.save("Kafka retries", "Five attempts, then the dead-letter topic.", tags=["kafka"])

        for hit in history.search("what did I decide about retries?", since="7d").results:
            print(f"{hit.title}: {hit.snippet} <{hit.citation}>")
            for message in history.read(hit.record_id, context=2).messages:
                print(f"  {message.role}: {message.text}")


if __name__ == "__main__":
    main()
