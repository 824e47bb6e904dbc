"""Write a thread as a page. What is private, and what cannot be redacted, goes in only after a yes of its own."""

from pathlib import Path

from contextsync import History
from contextsync.base.files import write_file
from contextsync_cli import opening, output, prompts
from contextsync_cli.output import count


def write_page(
    history: History, conversation: str, target: Path | None, *, private: bool, pictures: bool, yes: bool, as_json: bool
) -> None:
    from contextsync.features import shared_thread
    from contextsync.servers.viewer.shared_page import listed, page_of

    def agrees(question: str) -> bool:
        return prompts.has_terminal() and not yes and prompts.confirm(question, yes=False)

    history.imports.refresh_if_private()
    shared = shared_thread.gathered(opening.profile(), conversation, with_private=private, with_pictures=False)
    if shared.reasons and not private:
        turns = count(shared.private_turns, "turn") if shared.private_turns else "some work"
        private = agrees(f"{' '.join(shared.reasons)} So sync leaves out {turns}. Put that in the page all the same?")
        if not private and shared.messages:
            output.warn(f"Left out, since it is kept out of sync: {turns}. --include-private adds it.")
    shown = [file.asset_id for part in history.thread(conversation) for turn in part.messages for file in turn.assets]
    if shown and not pictures and (private or shared.messages):
        pictures = agrees("A picture cannot be redacted. Put this thread's pictures in the page?")
        if not pictures:
            output.warn("Pictures are left out, since they cannot be redacted. --pictures adds them.")
    history.sync.fetch_pictures(shown if pictures else [])
    shared = shared_thread.gathered(opening.profile(), conversation, with_private=private, with_pictures=pictures)
    shared_thread.require_turns(shared)
    holds = f"It holds {listed(shared)}. Redaction can miss a secret, so read it before you send it."
    if target is None:
        output.warn(holds)
        output.write_document(page_of(shared))
        return
    prompts.confirm_replacing(target, yes=yes)
    write_file(target, page_of(shared).encode())
    output.report({"path": target, "holds": shared.contents()}, f"Wrote {target}.", holds, as_json=as_json)
