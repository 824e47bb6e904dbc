"""Guests: honest ones, and ones that write whatever their invitation lets them."""

import msgspec

from contextsync.sync.guest_push import KIND
from support.chats import append_turns
from support.devices import Device
from sync_protocol.guests import Invitation, seal_upload
from sync_protocol.records import ConversationKey, Header, Message, Put, new_id
from sync_protocol.sealing import compress

VARIABLE = "CONTEXTSYNC_INVITATION"


class Visitor(Device):
    def __init__(self, folder, invitation):
        super().__init__(folder)
        self.invitation = invitation

    @property
    def env(self):
        return super().env | {VARIABLE: self.invitation}

    def send(self, session, *turns, expect=0, **options):
        append_turns(self.folder, session, *turns, **options)
        return self.cli("sync", expect=expect)


def put(name, text="forged", provider="claude-code", header=None, **fields):
    message = Message("m", "user", text, 0, time=1)
    defaults = {"copy": new_id(), "device": new_id(), "rules": 99, "messages": (message,)}
    return Put(conversation=ConversationKey(provider, name), header=header or Header(leaf="m"), **defaults | fields)


def upload(device, text, *records, sealed=None):
    """Write an upload past every check that the guest's own contextsync makes. `device` only lends its connection."""
    invitation, name = Invitation.parse(text), new_id()
    frame = compress(b"".join(msgspec.json.encode(record) + b"\n" for record in records))
    data = sealed or seal_upload(frame, invitation.key, invitation.id, name)
    refs = device.sync._runner.remote(invitation.repo, invitation.branch).side_refs(KIND)
    refs.write({f"{invitation.id}/{name}": lambda: data})
