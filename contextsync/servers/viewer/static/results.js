// The list: hits for a query, or the latest conversations.

import {current, linkTo, listState, remember, remembered} from "./address.js?token=TOKEN";
import {byId, count, day, element, facts, keepingPlace, nameOf, on} from "./dom.js?token=TOKEN";
import {latestOnly} from "./server.js?token=TOKEN";

const PAGE = 40;
const pane = document.querySelector("nav"), results = byId("results"), notes = byId("notes");
const askForResults = latestOnly();
const nearEnd = new IntersectionObserver(entries => entries.at(-1).isIntersecting && showMore(), {root: pane, rootMargin: "600px"});
let shown = null, wanted = null, drawing, hasMore = false, isLoading = false;
let top = 0;  // Kept here too, since a hidden pane has no scroll position.

export const rows = () => [...results.querySelectorAll("a")];

// Resolves to whether the rows now answer this query. A later request, as after an import, cancels it and is waited for.
export async function showResults({again = false} = {}) {
  const state = JSON.stringify(listState());
  if (state === shown && state === wanted && !again) settle();
  else drawing = draw(wanted = state);
  for (let awaited; awaited !== drawing;) await (awaited = drawing);
  return state === shown;
}

// A new query starts at the top. The same one, asked again or returned to, keeps its length and place.
async function draw(state) {
  const earlier = state === shown ? {length: rows().length} : remembered().list ?? {};
  const found = await load({limit: Math.max(earlier.length ?? 0, PAGE)});
  if (!found) return;
  if (state !== shown) top = earlier.top ?? 0;
  keepingPlace(results, () => results.replaceChildren(...found));
  shown = state;
  settle();
}

function rememberPlace() {
  if (shown === JSON.stringify(listState())) remember({list: {top, length: rows().length}});
}

async function showMore() {
  if (!hasMore || isLoading) return;
  const length = rows().length, isSearch = Boolean(results.querySelector("p"));
  const found = await load(isSearch ? {limit: length * 2} : {offset: length, limit: Math.max(length, PAGE)});
  if (!found) return;
  const present = new Set(rows().map(row => row.dataset.id));
  results.append(...found.filter(row => !present.has(row.dataset.id)));
  settle();
}

async function load(extent) {
  isLoading = true;
  try {
    const found = await askForResults("search", {...listState(), ...extent});
    const loaded = found.results?.map(hitRow) ?? found.conversations.map(conversationRow);
    const none = Object.keys(listState()).length ? "Nothing found." : "The library is empty.";
    notes.textContent = found.notes?.join(" ") || (loaded.length || extent.offset ? "" : none);
    hasMore = loaded.length === extent.limit;
    isLoading = false;
    return loaded;
  } catch (error) {
    if (error.name === "AbortError") return null;
    notes.textContent = error.message;
    isLoading = false;
    return null;
  }
}

function settle() {
  nearEnd.disconnect();
  if (results.lastChild) nearEnd.observe(results.lastChild);
  const {record, conversation} = current();
  for (const row of rows()) row.ariaCurrent = row.dataset.id === (record ?? conversation) ? "true" : null;
  setTabStop(rows().find(row => row === document.activeElement) ?? rows().find(row => row.ariaCurrent) ?? rows()[0]);
  if (Math.abs(pane.scrollTop - top) > 1) pane.scrollTop = top;
  rememberPlace();
}

// The list is one stop for Tab, and the arrow keys move within it.
function setTabStop(chosen) {
  for (const row of rows()) row.tabIndex = row === chosen ? 0 : -1;
}

results.addEventListener("focusin", event => setTabStop(event.target));
pane.addEventListener("scroll", () => pane.offsetParent && (top = pane.scrollTop));
pane.addEventListener("scrollend", rememberPlace);

function row(id, place, ...children) {
  const link = element("a", {href: linkTo(place)}, children);
  link.dataset.id = id;
  return link;
}

export function hitRow(hit) {
  const characters = [...hit.snippet];  // The server counts code points.
  const pieces = [], words = new Set();
  let position = 0;
  for (const [start, end] of hit.highlights) {
    const word = characters.slice(start, end).join("");
    pieces.push(characters.slice(position, start).join(""), element("mark", {}, word));
    words.add(word.toLowerCase());
    position = end;
  }
  const who = {turn: hit.role, path: "read", edit: "changed"}[hit.kind] ?? hit.kind;
  return row(hit.record_id, {record: hit.record_id, mark: [...words].join("\n"), from: String(hit.offset || "")},
    element("b", {}, nameOf(hit)),
    element("p", {}, pieces, characters.slice(position).join("")),
    facts(who, hit.outcome !== "succeeded" && hit.outcome, day(hit.timestamp), hit.provider, hit.project, on(hit), hit.superseded && "rewound",
      hit.superseded_by && "superseded", hit.changed_later && "its files were changed later"));
}

function conversationRow(chat) {
  return row(chat.key, {conversation: chat.key},
    element("b", {}, nameOf(chat)),
    facts(day(chat.updated), chat.provider, chat.project, on(chat), count(chat.message_count, "turn"), chat.continues && "resumed"));
}
