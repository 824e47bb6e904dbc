"""Read a request's parameters."""

from collections.abc import Mapping

Asked = Mapping[str, str]


def number(asked: Asked, name: str, default: int) -> int:
    text = asked.get(name, "")
    return int(text[:7]) if text.isdecimal() else default


def exact_project(asked: Asked) -> str | None:
    """The page offers whole names, so `api` must not also mean `acme/api`."""
    return f"={project}" if (project := asked.get("project")) else None
