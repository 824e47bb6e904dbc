"""The public names that a source plug-in needs. See examples/custom_source.py."""

from contextsync.sources.agent import Agent, Cursor
from contextsync.sources.chat import Chat
from contextsync.sources.model import Conversation, Tally

__all__ = ["Agent", "Chat", "Conversation", "Cursor", "Tally"]
