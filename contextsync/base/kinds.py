"""The kinds of activity, and the names of details, that sources write and the library reads."""

PATH = "path"
"""A file that a turn read or changed."""
COMMAND = "command"
"""A shell command that a turn ran."""

# The kinds of work. Their keys are the tool call's key, a slash and the kind.
ERROR = "error"
EDIT = "edit"
"""The file's path on the first line, and then the lines that were added."""
PLAN = "plan"
REPORT = "report"
"""A sub-agent's final answer."""
COMMIT = "commit"
"""A commit that a command made: its hash, a space and its subject."""
WORK = (ERROR, EDIT, PLAN, REPORT, COMMIT)

# Details of a header
PROMPTS_ONLY = "prompts_only"
"""The conversation was rebuilt from a prompt list, and its transcript may yet complete it."""
CONTINUES = "continues"
"""The key of the conversation that this one was resumed from."""

CONTINUES_AFTER = "continues_after"
"""The record id of the last turn that this conversation inherited."""

# Details of a message
ASSET = "asset:"
"""Followed by an asset's id. The value is the asset's file name."""
UNFINISHED = "unfinished"
"""The command was refused, or has not ended yet."""
DELEGATED = "delegated"
"""A sub-agent did this."""
SUCCEEDED = "succeeded"
"""The command printed this error, but exited with status 0."""
REPLACED = "replaced"
"""The text that an edit replaced. It only serves to tell the added lines, and is never stored."""


QUOTE_TAG = "contextsync-history"
"""The element around all that is handed to an agent. Nothing inside it is imported."""


PROMPT_KEY = "prompt@"
"""Begins the key of a turn that came from a prompt list."""
QUEUED_KEY = "queued:"
"""Begins the key of a turn that was typed while Claude Code was busy, and has no row of its own."""
