// The pages that are not a conversation: home, a file's history, and privacy.

import {linkTo} from "./address.js?token=TOKEN";
import {chart} from "./chart.js?token=TOKEN";
import {code, count, day, element, facts, moment, nameOf, on, resumeCommand, table} from "./dom.js?token=TOKEN";
import {hitRow} from "./results.js?token=TOKEN";

const page = (title, ...parts) => element("div", {},
  element("a", {className: "back", href: linkTo({})}, "← Results"), element("h1", {}, title), parts);
const heading = (...parts) => element("h2", {}, parts);
const note = (...parts) => element("p", {}, parts);

export function home(overview) {
  const {stats, sync, projects, profile} = overview;
  const behind = element("div", {}, overview.behind.map(text => element("p", {className: "fault"}, text)));
  if (!stats.conversations) return page("Nothing here yet", behind, note("Run ", code("contextsync setup"), " to import your history."));
  let figure = chart(overview, "provider");
  const buttons = ["provider", "device"].map(series => element("button", {ariaPressed: series === "provider", onclick() {
    figure.replaceWith(figure = chart(overview, series));
    for (const button of buttons) button.ariaPressed = button === this;
  }}, `By ${series}`));
  return page("Where you left off",
    facts(count(stats.conversations, "conversation"), count(stats.messages, "message"), profile !== "default" && `profile ${profile}`),
    behind,
    element("div", {className: "cards"}, projects.map(chat => element("section", {className: "card"},
      element("h3", {}, chat.project),
      element("a", {href: linkTo({conversation: chat.key, end: "1"})}, nameOf(chat)),
      element("p", {className: "ending"}, chat.ending.replace(/[#*`]+/g, "").slice(0, 300)),
      facts(moment(chat.updated), `${chat.provider} ${on(chat)}`, chat.branch),
      resumeCommand(chat, profile)))),
    heading("Devices"), devices(sync), heading("Messages", buttons), figure);
}

function devices(sync) {
  if (!sync.configured) return note("Sync is not set up. Run ", code("contextsync sync init --repo URL"), ".");
  const standing = device => [
    device.this_device && "this device", device.retired && "retired", device.must_unlock && "must run contextsync sync unlock",
    !device.caught_up && !device.retired && "has yet to apply a removal"].filter(Boolean).join(", ");
  return [
    facts(sync.repo, `last synced ${moment(sync.last_success) ?? "never"}`, `${sync.unpushed} not pushed`),
    [sync.last_error, ...sync.notices].filter(Boolean).map(text => element("p", {className: "fault"}, text)),
    table(["Device", "Last push", ""], sync.devices.map(device => [device.name, moment(device.last_push) ?? "never", standing(device)])),
  ].flat();
}

export async function blame(place, ask, overview) {
  const file = element("input", {ariaLabel: "File", placeholder: "src/cart.py, src/cart.py:42 or a commit", value: place.file ?? "", required: true});
  const project = element("select", {ariaLabel: "In project"}, element("option", {value: ""}, "Any project"),
    Object.keys(overview.stats.projects).filter(Boolean).map(name => element("option", {value: name, selected: name === place.in}, name)));
  const form = element("form", {onsubmit(event) {
    event.preventDefault();
    location.hash = linkTo({page: "blame", file: file.value, in: project.value});
  }}, file, project, element("button", {}, "Look up"));
  if (!place.file) return page("A file's history", form, note("Find the conversations that wrote a file, a line or a commit."));
  const {origins, uses} = await ask("blame", {file: place.file, project: place.in ?? ""});
  const origin = found => element("a", {href: linkTo({record: found.record_id})},
    element("b", {}, nameOf(found)), note("Asked: ", found.request), facts(found.evidence), facts(day(found.timestamp), `${found.provider} ${on(found)}`));
  const none = origins ? "Not found: no conversation in the library wrote this." : "It is not in a checkout on this machine, so its lines cannot be compared.";
  return page("A file's history", form,
    heading("Written in"), origins?.length ? element("div", {className: "rows"}, origins.map(origin)) : note(none),
    uses.length > 0 && [heading("Changed or read in"), element("div", {className: "rows"}, uses.map(hitRow))]);
}

export async function privacy(_place, ask) {
  const {sharing, secrets} = await ask("privacy");
  const counts = (found, none) => Object.keys(found).length
    ? table(["Project", "Conversations", "Messages"], Object.entries(found).map(([name, n]) => [name, n.conversations, n.messages]))
    : note(none);
  const rules = [...sharing.projects, ...sharing.providers], shared = [...sharing.shared_projects, ...sharing.shared_providers];
  return page("Privacy",
    heading("Stays on this device"),
    sharing.by_default && note(`Everything, except: ${shared.join(", ") || "nothing"}.`),
    rules.length > 0 && note(`Rules: ${rules.join(", ")}.`),
    counts(sharing.staying, ["Nothing. To keep a project here, run ", code("contextsync local-only --project NAME"), "."]),
    sharing.held.length > 0 && table(["Conversation", "Why it stays"], sharing.held.map(held => [
      element("a", {href: linkTo({conversation: held.key})}, nameOf(held)), held.reason])),
    heading("The next push would send"), counts(sharing.leaving, "No conversation."),
    sharing.removals > 0 && note(count(sharing.removals, "removal")),
    heading("Secrets that were redacted or read"),
    secrets.length ? [
      note("The values were never stored here. The agents' own files still hold them, so revoke those that are real."),
      table(["When", "Kind", "Times", "Device", "Conversation"], secrets.map(secret => [
        day(secret.timestamp), `${secret.kind} ${secret.place}`.trim(), secret.count, secret.devices.join(", "),
        element("a", {href: linkTo({record: secret.record_id, mark: secret.place || `[REDACTED:${secret.kind}]`})}, nameOf(secret))])),
    ] : note("None."));
}
