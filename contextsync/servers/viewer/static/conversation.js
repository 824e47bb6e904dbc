// The reader. It holds a window of turns that grows as it is scrolled, so a chat's length does not matter.

import {amend, linkTo} from "./address.js?token=TOKEN";
import {byId, count, day, element, facts, markWords, nameOf, on, resumeCommand} from "./dom.js?token=TOKEN";
import {ask} from "./server.js?token=TOKEN";
import {turnsOf} from "./turns.js?token=TOKEN";

const PAGE = 80;
const reader = byId("reader");
let open = null;

export async function showConversation(place, askForPage, profile) {
  const {record, conversation, at, end, mark = ""} = place;
  const page = await askForPage("read", at || record ? {record: at ?? record} : {conversation, ...end && {end}});
  const turns = element("div", {}, turnsOf(page)), aside = element("div", {});
  const view = open = {key: page.key, turns, start: page.start, end: page.start + page.messages.length, total: page.total};
  reader.replaceChildren(toolbar(view, place), element("div", {},
    element("h1", {}, nameOf(page)),
    facts(page.provider, page.project, page.branch, on(page), day(page.updated), count(page.total, "turn"), page.superseded_by && "superseded"),
    page.verdict && !page.verdict.may_leave && facts(`Stays on this device. ${page.verdict.reason}`),
    /^https?:/.test(page.url) && element("a", {href: page.url, target: "_blank", rel: "noopener noreferrer"}, "Open the original"),
    resumeCommand(page, profile), aside, turns));

  const target = byId(record), word = target && markWords(target.querySelector(".text, pre") ?? target, mark.split("\n"));
  target?.classList.add("target");
  if (target?.closest("details")) target.closest("details").open = true;
  const spot = byId(at) ?? nearest(target, Number(place.from ?? 0)) ?? word ?? target;
  // Pictures and the outline arrive later, and must not push the place out of view.
  view.hold = () => spot ? spot.scrollIntoView({block: spot.tagName === "MARK" ? "center" : "start"}) : reader.scrollTop = end ? reader.scrollHeight : 0;
  view.hold();
  for (const picture of turns.querySelectorAll("img")) picture.addEventListener("load", () => view.hold?.());
  aside.append(...await threadOf(view));
  view.hold?.();
}

export const closeConversation = () => open = null;

// A long turn may hold the words many times. The hit is about `offset` characters in.
function nearest(turn, offset) {
  const before = document.createRange();
  return [...turn?.querySelectorAll("mark") ?? []].find(mark => {
    before.setStart(turn, 0);
    before.setEndBefore(mark);
    return before.toString().length >= offset * 0.9;
  });
}

function toolbar(view, place) {
  const outline = element("select", {ariaLabel: "Requests", onchange: () => go({record: outline.value})}, element("option", {value: ""}, "Requests"));
  const finder = element("input", {id: "find", type: "search", ariaLabel: "Find in this conversation", placeholder: "Find here  ( f )", value: place.find ?? ""});
  const tally = element("span", {className: "facts", role: "status"}, place.tally);
  finder.onkeydown = async event => {
    if (event.key !== "Enter" || !finder.value) return;
    const {records} = await ask("find", {conversation: view.key, q: finder.value});
    const now = finder.value === place.find ? records.indexOf(place.record) : -1;
    const next = (event.shiftKey ? Math.max(now, 0) - 1 + records.length : now + 1) % records.length;
    if (records.length) go({record: records[next], mark: finder.value, find: finder.value, tally: `${next + 1} of ${records.length}`});
    else tally.textContent = "Not here";
  };
  view.outline = outline;
  return element("div", {className: "toolbar"},
    element("a", {className: "back", href: linkTo({})}, "← Results"), outline, finder, tally,
    element("button", {title: "Home", onclick: () => jump("Home")}, "Start"),
    element("button", {title: "End", onclick: () => jump("End")}, "End"));
}

async function threadOf(view) {
  const {requests, thread} = await ask("outline", {conversation: view.key});
  view.outline.append(...requests.map(request => element("option", {value: request.record_id}, request.text)));
  const entry = chat => element("li", {ariaCurrent: chat.key === view.key ? "true" : null},
    element("a", {href: linkTo({conversation: chat.key})}, `${chat.provider} ${on(chat)}`), ` · ${day(chat.updated)} · ${count(chat.message_count, "turn")}`);
  return thread.length ? [element("ol", {className: "thread", ariaLabel: "Thread"}, thread.map(entry))] : [];
}

function go(place) {
  if (location.hash === linkTo(place)) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = linkTo(place);
}

export function jump(key) {
  if (open) go({conversation: open.key, end: key === "End" ? "1" : ""});
  return Boolean(open);
}

async function grow(view) {
  const isNearTop = view.start > 0 && reader.scrollTop < 800;
  const isNearEnd = view.end < view.total && reader.scrollHeight - reader.scrollTop - reader.clientHeight < 1600;
  if (view.isGrowing || !(isNearTop || isNearEnd)) return;
  view.isGrowing = true;
  try {
    const start = isNearTop ? Math.max(view.start - PAGE, 0) : view.end;
    const page = await ask("read", {conversation: view.key, start, limit: isNearTop ? view.start - start : PAGE});
    if (view !== open) return;
    const first = view.turns.firstChild, top = first.getBoundingClientRect().top;
    view.turns[isNearTop ? "prepend" : "append"](...turnsOf(page));
    reader.scrollTop += first.getBoundingClientRect().top - top;
    Object.assign(view, {total: page.total}, isNearTop ? {start} : {end: start + page.messages.length});
  } finally {
    view.isGrowing = false;
  }
}

export function catchUp() {
  if (!open || open.end < open.total) return;
  open.total += 1;  // The next page says how many there really are.
  grow(open);
}

let resting;
reader.addEventListener("scroll", () => {
  const view = open;
  if (!view) return;
  grow(view);
  clearTimeout(resting);
  resting = setTimeout(() => {
    const edge = reader.getBoundingClientRect().top + 80;
    const first = [...view.turns.querySelectorAll("article")].find(turn => turn.getBoundingClientRect().bottom > edge);
    if (view === open && !view.hold && first) amend({at: first.id});
  }, 200);
});
for (const name of ["wheel", "keydown", "pointerdown", "touchstart"]) reader.addEventListener(name, () => open && (open.hold = null), {passive: true});
