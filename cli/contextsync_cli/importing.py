"""Ask which projects to import, and say what an import did."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from contextsync import UsageError
from contextsync.importing import memory_consent
from contextsync.importing.reports import ImportReport
from contextsync.importing.reports import Project as Offered
from contextsync.library.device import approvals
from contextsync.library.lookup.projects import names_project
from contextsync_cli import opening, output, prompts
from contextsync_cli.output import count, line, when


@dataclass
class Chooser:
    """Previews the projects that await approval, and picks by flags or by asking."""

    yes: bool
    names: Sequence[str] = ()
    folders: Sequence[Path] = ()

    def __call__(self, offered: Sequence[Offered]) -> Sequence[Offered]:
        output.warn(*project_table(offered))
        names = [name.strip() for given in self.names for name in given.split(",") if name.strip()]
        if names or self.folders:
            return [*self._named(names, offered), *filter(self._is_in_folders, offered)]
        answer = "all" if self.yes else None
        while answer not in ("a", "all", "y", "yes"):
            answer = prompts.ask(
                "Import which, now and as they grow? [all, none, or numbers such as 1,3]",
                otherwise="Pass --yes to approve them all, or --select NAME.",
            ).lower()
            if answer in ("", "n", "no", "none"):
                return []
            try:
                return self._named(answer.replace(",", " ").split(), offered)
            except UsageError as mistake:
                if answer not in ("a", "all", "y", "yes"):
                    output.warn(str(mistake))
        if any(project.claimed_by for project in offered):
            output.warn("What is in another profile is left to it. To take a project anyway, choose it by name.")
        return [project for project in offered if not (project.claimed_by or (self.yes and project.needs_answer))]

    def _named(self, names: list[str], offered: Sequence[Offered]) -> list[Offered]:
        chosen = []
        for name in names:
            found = [p for n, p in enumerate(offered, 1) if name == str(n) or names_project(name, p.name)]
            if not found and not opening.history().conversations(project=name, limit=1):
                raise UsageError(f"{name!r} is none of the projects listed. Give a name or a number from the list.")
            chosen += found
        return chosen

    def _is_in_folders(self, project: Offered) -> bool:
        """Whether the project is under a chosen folder. Another profile's rule for a subfolder still wins."""
        is_inside = any(Path(own).is_relative_to(folder) for own in project.folders for folder in self.folders)
        return is_inside and not project.claimed_by


def project_table(offered: Sequence[Offered]) -> list[str]:
    rows = [
        (
            n,
            p.provider,
            p.name,
            p.conversations,
            when(p.last_active),
            f"in profile {p.claimed_by}" if p.claimed_by else "",
        )
        for n, p in enumerate(offered, 1)
    ]
    return output.table([("#", "PROVIDER", "PROJECT", "CHATS", "LAST ACTIVE", ""), *rows])


def summary(report: ImportReport) -> list[str]:
    names = ("added", "updated", "unchanged", "excluded", "empty", "pruned")
    counts = ", ".join(f"{getattr(report, name):,} {name}" for name in names if getattr(report, name))
    lines = [f"Conversations: {counts}. {count(report.messages, 'new message')}." if counts else "Nothing to import."]
    if report.excluded:
        lines.append("Excluded ones were forgotten; `contextsync exclusions clear` allows them back.")
    if report.kept_local:
        lines.append(f"Local-only: {report.kept_local:,} of the added. `contextsync local-only` lists them.")
    if report.skipped:
        reasons = ", ".join(f"{reason} ({number:,})" for reason, number in report.skipped_reasons.most_common())
        lines.append(f"Skipped {count(report.skipped, 'record')}: {reasons}.")
    return lines


def warn_about(report: ImportReport) -> None:
    output.warn(*report.unreadable, *report.warnings)
    with opening.profile().library() as db:
        others = approvals.of_other_profiles(opening.profile().paths)
        output.warn(*filter(None, [approvals.offer_to_keep_work(db), memory_consent.notice(db, others)]))
    if report.waiting:
        names = ", ".join(map(line, report.waiting))
        output.warn(f"Waiting for approval: {names}. Run `contextsync import` to approve.")
