import json

from contextsync import worker
from contextsync.base.locks import is_locked
from support.waiting import eventually


def fire(device, name, session="new", **event):
    """Run the hook as an agent does. Return what the model is told, and what the person is shown."""
    event = {"hook_event_name": name, "session_id": session, "cwd": "/srv/shop"} | event
    printed = device.cli("hook", device.paths.folder, stdin=json.dumps(event, default=str), as_process=True)
    assert printed.stderr == ""
    answer = json.loads(printed.stdout or "{}")
    return answer.get("hookSpecificOutput", {}).get("additionalContext", ""), answer.get("systemMessage", "")


def hook(device, name, session="new", **event):
    return fire(device, name, session, **event)[0]


def wait_for_workers(device):
    requests = device.paths.folder / worker.FOLDER
    eventually(lambda: not any(requests.glob(f"*{worker.NEW}")) and not is_working(device))


def is_working(device):
    return is_locked(device.paths.folder / worker.LOCK)
