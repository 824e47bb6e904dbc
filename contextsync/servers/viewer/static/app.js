// Follow the address, the keyboard and the library.

import {LIST, amend, current, linkTo} from "./address.js?token=TOKEN";
import {catchUp, closeConversation, jump, showConversation} from "./conversation.js?token=TOKEN";
import {byId, element} from "./dom.js?token=TOKEN";
import {blame, home, privacy} from "./pages.js?token=TOKEN";
import {rememberPlace, rows, showResults} from "./results.js?token=TOKEN";
import {ask, latestOnly} from "./server.js?token=TOKEN";

const PULSE_MS = 3000, TYPING_MS = 150;
const [query, filters, reader, health] = ["query", "filters", "reader", "health"].map(byId);
const control = name => name === "q" ? query : filters.querySelector(`[name=${name}]`);
const askForPage = latestOnly();
let overview, lastPulse, typing;

async function showReader({again = false} = {}) {
  const place = current(), isChat = place.record || place.conversation;
  document.body.classList.toggle("reading", Boolean(isChat || place.page));
  try {
    overview ??= await loadOverview();
    if (isChat) {
      const showing = showConversation(place, askForPage, overview.profile);
      if (document.activeElement !== query) reader.focus({preventScroll: true});
      await showing;
      if (place.find) byId("find").focus({preventScroll: true});
      return;
    }
    closeConversation();
    const other = {blame, privacy}[place.page];
    reader.replaceChildren(other ? await other(place, askForPage, overview) : home(overview = await loadOverview(askForPage)));
    if (!again) reader.scrollTop = 0;
  } catch (error) {
    if (error.name === "AbortError") return;
    reader.replaceChildren(element("div", {}, element("a", {className: "back", href: linkTo({})}, "← Results"), element("p", {className: "fault"}, error.message)));
  }
}

async function loadOverview(asking = ask) {
  const loaded = await asking("overview");
  for (const name of ["provider", "device", "project"]) {
    const values = Object.keys(loaded.stats[`${name}s`]).filter(Boolean).sort();
    control(name).replaceChildren(control(name).firstElementChild, ...values.map(value => element("option", {value}, value)));
    control(name).value = current()[name] ?? "";
  }
  return loaded;
}

function follow() {
  for (const name of LIST) control(name).value = current()[name] ?? "";
  showResults();
  showReader();
}

function search() {
  clearTimeout(typing);
  amend(Object.fromEntries(LIST.map(name => [name, control(name).value])));
  document.body.classList.remove("reading");
  return showResults();
}

function standing(sync, behind) {
  if (sync.last_error) return "Sync is failing";
  if (!sync.configured) return "Not syncing";
  if (sync.unpushed) return `${sync.unpushed} not pushed`;
  if (behind.length) return "Behind";
  return sync.last_success ? "Synced" : "Never synced";
}

async function pulse() {
  try {
    const now = await ask("pulse"), {sync, behind} = now;
    health.className = sync.last_error ? "bad" : sync.last_success && !behind.length ? "good" : "";
    health.textContent = standing(sync, behind);
    health.title = [sync.last_error, ...behind].filter(Boolean).join("\n");
    const seen = JSON.stringify([now.library, sync.last_error, sync.version, behind.length]), {record, conversation, page} = current();
    if (lastPulse && lastPulse !== seen) {
      overview = await loadOverview();
      showResults({again: true});
      if (record || conversation) catchUp();
      else if (page !== "blame") showReader({again: true});
    }
    lastPulse = seen;
  } catch (error) {
    Object.assign(health, {className: "bad", textContent: "Not connected"});
    byId("notes").textContent = error.message;
  }
  setTimeout(pulse, PULSE_MS);
}

async function onKey(event) {
  const isTyping = event.target.matches("input, select"), place = rows().indexOf(event.target);
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const handled = action => {
    event.preventDefault();
    return action();
  };
  if (event.target === query && ["Enter", "ArrowDown"].includes(event.key)) {
    await handled(search);  // The rows may still be those of what was typed before.
    rows()[0]?.focus();
    if (event.key === "Enter") rows()[0]?.click();
  } else if (place >= 0 && ["ArrowDown", "ArrowUp", "j", "k"].includes(event.key)) {
    handled(() => (rows()[place + (["ArrowDown", "j"].includes(event.key) ? 1 : -1)] ?? (place ? event.target : query)).focus());
  } else if (event.key === "Escape" && event.target !== query) {
    document.body.classList.remove("reading");
    (rows().find(row => row.ariaCurrent) ?? query).focus();
  } else if (!isTyping && event.key === "/") {
    handled(() => query.select());
    query.focus();
  } else if (!isTyping && event.key === "f" && byId("find")) {
    handled(() => byId("find").focus());
  } else if (!isTyping && place < 0 && ["Home", "End"].includes(event.key) && jump(event.key)) {
    event.preventDefault();
  }
}

function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = localStorage.theme = theme;
}

query.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_MS);
};
filters.onchange = search;
byId("theme").onclick = () => {
  const now = localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  setTheme(now === "dark" ? "light" : "dark");
};
document.querySelector("nav").addEventListener("scrollend", rememberPlace);
// Opening what is already open changes no address, but on a narrow screen must still bring it back.
byId("results").addEventListener("click", event => event.target.closest("a")?.hash === location.hash && showReader());
addEventListener("keydown", onKey);
addEventListener("hashchange", follow);
setTheme(localStorage.theme);
if (!location.hash) query.focus();
follow();
pulse();
