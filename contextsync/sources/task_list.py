"""A to-do list that an agent keeps one task at a time, with TaskCreate and TaskUpdate."""

import re

from msgspec.structs import replace

from contextsync.base.kinds import IN_LIST, PLAN
from contextsync.sources import calls, tool_work
from contextsync.sources.timeline import NeedsEverythingError, Timeline
from contextsync.sources.tool_work import Call
from contextsync.sources.values import dig, text_of

TOOLS = ("TaskCreate", "TaskUpdate")
_NUMBER = re.compile(r"Task #(\w+)")


class TaskList:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._key = ""
        self._lists: dict[str, dict[str, dict[str, str]]] = {}
        """Each list's tasks by their numbers, under the list's key."""

    def take(self, call: Call, output: str, *, failed: bool) -> None:
        own_key = f"{call.origin.key}/{PLAN}"  # Release 0.2 stored each task under this key.
        if failed:
            self._timeline.keep([tool_work.void(own_key)])
            return
        timeline, fields = (
            self._timeline,
            {n: text_of(dig(call.arguments, n)) for n in ("subject", "description", "status")},
        )
        # A checkpoint holds no text, so a list that began before it has to be read again.
        if timeline.is_partial and timeline.counts.open_tasks and not self._key:
            raise NeedsEverythingError
        if call.tool == "TaskCreate":
            key = self._key = self._key if timeline.counts.open_tasks else own_key
            timeline.keep([replace(tool_work.void(own_key), details={IN_LIST: key})])
            number = found[1] if (found := _NUMBER.match(output)) else str(sum(map(len, self._lists.values())) + 1)
            self._lists.setdefault(key, {})[number] = fields
        else:
            number = str(dig(call.arguments, "taskId"))
            if not (key := next((key for key, tasks in reversed(self._lists.items()) if number in tasks), "")):
                if timeline.is_partial:
                    raise NeedsEverythingError
                return
            self._lists[key][number] |= {name: value for name, value in fields.items() if value}
        tasks = [task for task in self._lists[key].values() if task["status"] != "deleted"]
        if key == self._key:
            timeline.counts.open_tasks = any(task["status"] != "completed" for task in tasks)
        text = calls.to_do_list({"todos": [task | {"content": _worded(task)} for task in tasks]})
        timeline.keep(
            [
                replace(call.origin, key=key, kind=PLAN, text=text, details={IN_LIST: key})
                if text
                else tool_work.void(key)
            ]
        )


def _worded(task: dict[str, str]) -> str:
    return ": ".join(dict.fromkeys(filter(None, (" ".join(task[name].split()) for name in ("subject", "description")))))
