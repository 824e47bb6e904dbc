// Chat text reaches the page as text nodes, or as HTML that the server has built from Markdown with tags off.

const token = new URLSearchParams(location.search).get("token");
const [query, filters, notes, results, reader, health, theme] =
  ["query", "filters", "notes", "results", "reader", "health", "theme"].map(id => document.getElementById(id));
const PAGE = 30;
const SERIES = 6;
let overview;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(child => child || child === 0));
  return node;
}

const address = (route, parameters) => `api/${route}?${new URLSearchParams({...parameters, token})}`;
const day = time => time && new Date(time).toLocaleDateString(undefined, {dateStyle: "medium"});
const moment = time => time && new Date(time).toLocaleString(undefined, {dateStyle: "medium", timeStyle: "short"});
const nameOf = found => found.title || found.opening.slice(0, 80) || "Untitled";
const facts = (...parts) => element("div", {className: "facts"}, parts.filter(Boolean).join(" · "));

// Each pane shows only the answer to its latest request.
function latestOnly() {
  let controller;
  return async (route, parameters) => {
    controller?.abort();
    controller = new AbortController();
    const reply = await fetch(address(route, parameters), {signal: controller.signal});
    const body = await reply.json();
    if (!reply.ok) throw new Error(body.error);
    return body;
  };
}
const [askForResults, askForReader] = [latestOnly(), latestOnly()];

function explain(error) {
  return error instanceof TypeError ? "The viewer has stopped. Run `contextsync serve` again." : error.message;
}

// Results

async function search(limit = PAGE) {
  const chosen = Object.fromEntries([...filters.children].map(select => [select.name, select.value]));
  try {
    const found = await askForResults("search", {...chosen, q: query.value, limit});
    const rows = found.results?.map(hitRow) ?? found.conversations.map(conversationRow);
    const more = element("button", {className: "more", onclick: () => search(limit * 2)}, "More");
    notes.textContent = rows.length ? (found.notes ?? []).join(" ") : "Nothing found.";
    results.replaceChildren(...rows, ...(rows.length === limit ? [more] : []));
    markCurrent();
  } catch (error) {
    if (error.name !== "AbortError") notes.textContent = explain(error);
  }
}

function hitRow(hit) {
  const characters = [...hit.snippet];  // The server counts code points.
  const pieces = [];
  let position = 0;
  for (const [start, end] of hit.highlights) {
    pieces.push(characters.slice(position, start).join(""), element("mark", {}, characters.slice(start, end).join("")));
    position = end;
  }
  return element("a", {href: `#passage=${hit.record_id}`},
    element("strong", {}, nameOf(hit)),
    element("p", {dir: "auto"}, pieces, characters.slice(position).join("")),
    facts(hit.role, day(hit.timestamp), hit.provider, hit.devices.join(", "), hit.superseded && "superseded"));
}

function conversationRow(found) {
  return element("a", {href: `#conversation=${found.key}`},
    element("strong", {}, nameOf(found)),
    facts(day(found.updated), found.provider, found.project, found.devices.join(", ")));
}

function markCurrent() {
  for (const row of results.querySelectorAll("a")) row.ariaCurrent = row.hash === location.hash ? "true" : null;
}

// Conversations

async function route() {
  const place = new URLSearchParams(location.hash.slice(1));
  const [record, conversation] = [place.get("passage"), place.get("conversation")];
  document.body.classList.toggle("reading", location.hash.length > 1);
  markCurrent();
  try {
    if (record || conversation) {
      showConversation(await askForReader("read", record ? {record} : {conversation}), record);
    } else {
      overview = await askForReader("overview");
      showOverview("provider");
    }
  } catch (error) {
    if (error.name !== "AbortError") reader.replaceChildren(backLink(), element("p", {className: "fault"}, explain(error)));
  }
}

const backLink = () => element("a", {href: "#", className: "back"}, "← Results");

function showConversation(page, record) {
  const turnLink = (id, words) => id && element("a", {href: `#passage=${id}`, className: "more"}, words);
  reader.replaceChildren(element("div", {},
    backLink(),
    element("h1", {dir: "auto"}, nameOf(page)),
    facts(page.provider, page.project, page.branch, page.model, `on ${page.devices.join(", ")}`),
    /^https:\/\//.test(page.url) && element("a", {href: page.url, target: "_blank", rel: "noreferrer"}, "Open the original"),
    page.superseded_by &&
      element("a", {href: `#conversation=${encodeURIComponent(page.superseded_by)}`}, "A newer note replaces this one"),
    turnLink(page.earlier && page.messages[0].record_id, "Earlier turns"),
    page.messages.map(message => turn(message, message.record_id === record)),
    turnLink(page.later && page.messages.at(-1).record_id, "Later turns")));
  reader.scrollTop = 0;
  reader.querySelector(".target")?.scrollIntoView({block: "nearest"});
}

function turn(message, isTarget) {
  return element("article", {className: `${message.role === "user" ? "user" : "assistant"} ${isTarget ? "target" : ""}`},
    element("div", {className: "facts"},
      element("b", {}, message.role === "user" ? "You" : "Assistant"),
      element("a", {href: `#passage=${message.record_id}`, title: "A link to this passage"}, moment(message.timestamp) ?? "#"),
      message.superseded && "superseded"),
    element("div", {className: "text", dir: "auto", innerHTML: message.html}),
    message.assets.map(attachment));
}

function attachment({asset_id: id, name}) {
  const source = address("asset", {id});
  const picture = element("img", {src: source, alt: name, loading: "lazy"});
  picture.onerror = async () => {
    const reply = await fetch(source);
    picture.replaceWith(reply.ok ? element("a", {href: source}, name) : facts((await reply.json()).error));
  };
  return picture;
}

// The overview

function showOverview(series) {
  const {stats, sync} = overview;
  const choice = name => element("button", {ariaPressed: String(name === series), onclick: () => showOverview(name)}, `By ${name}`);
  reader.replaceChildren(element("div", {},
    backLink(),
    element("h1", {}, `${stats.conversations.toLocaleString()} conversations`),
    facts(`${stats.messages.toLocaleString()} messages`, stats.oldest && `since ${day(stats.oldest)}`),
    !stats.conversations && element("p", {}, "Run ", element("code", {}, "contextsync import"), " to bring your history in."),
    element("h2", {}, "Messages each month", choice("provider"), choice("device")),
    chart(series),
    element("h2", {}, "Sync"),
    syncHealth(sync)));
}

function chart(series) {
  const names = Object.keys(overview.stats[`${series}s`]);
  const colour = name => Math.min(names.indexOf(name), SERIES - 1);
  const months = new Map();
  for (const {month} of overview.activity) months.set(month, new Map());
  for (const row of overview.activity) {
    const counts = months.get(row.month);
    counts.set(row[series], (counts.get(row[series]) ?? 0) + row.messages);
  }
  const total = counts => [...counts.values()].reduce((sum, count) => sum + count, 0);
  const shown = lastMonths([...months.keys()].sort()).map(month => [month, months.get(month) ?? new Map()]);
  const tallest = Math.max(1, ...shown.map(([, counts]) => total(counts)));
  const columns = shown.map(([month, counts]) => {
    const parts = [...counts].sort(([a], [b]) => colour(b) - colour(a)).map(([name, count]) => {
      const part = element("i", {className: `series${colour(name)}`});
      part.style.height = `${85 * count / tallest}%`;
      return part;
    });
    const label = `${month}: ${[...counts].map(([name, count]) => `${name} ${count}`).join(", ") || "none"}`;
    const name = new Date(`${month}-15`).toLocaleDateString(undefined, {month: "short"});
    return element("div", {title: label, role: "img", ariaLabel: label},
      element("small", {}, total(counts).toLocaleString(undefined, {notation: "compact"})), parts, element("span", {}, name));
  });
  const legend = names.map(name => element("span", {}, element("i", {className: `series${colour(name)}`}), name));
  return element("figure", {}, element("div", {className: "chart"}, columns), element("figcaption", {}, legend));
}

function lastMonths(known) {
  if (!known.length) return [];
  const [year, month] = known.at(-1).split("-").map(Number);
  return Array.from({length: 12}, (_, at) => new Date(Date.UTC(year, month - 12 + at)).toISOString().slice(0, 7));
}

function syncHealth(sync) {
  const standing = device =>
    device.retired ? "retired" : device.this_device ? "this device" : device.caught_up ? "" : "has yet to apply a removal";
  const row = (tag, ...cells) => element("tr", {}, cells.map(cell => element(tag, {}, cell)));
  return element("div", {},
    sync.configured
      ? facts(sync.repo, `last synced ${moment(sync.last_success) ?? "never"}`, `${sync.unpushed} not pushed`)
      : element("p", {}, "Not set up. Run ", element("code", {}, "contextsync sync init --repo URL"), "."),
    sync.last_error && element("p", {className: "fault"}, sync.last_error),
    sync.configured && element("table", {}, row("th", "Device", "Last push", ""),
      sync.devices.map(device => row("td", device.name, moment(device.last_push) ?? "never", standing(device)))),
    sync.notices.map(notice => element("p", {}, notice)));
}

function showHealth({configured, last_error: error}) {
  health.textContent = !configured ? "Sync is off" : error ? "Sync is failing" : "Sync is on";
  health.className = !configured ? "" : error ? "bad" : "good";
}

// Input

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.target.tagName === "SELECT") return;
  const rows = [...results.children];
  const isTyping = event.target === query;
  const isInList = isTyping || results.contains(event.target);
  const step = (isInList && {ArrowDown: 1, ArrowUp: -1}[event.key]) || (!isTyping && {j: 1, k: -1}[event.key]);
  if (step) {
    (rows[Math.min(rows.indexOf(document.activeElement) + step, rows.length - 1)] ?? query).focus();
  } else if (event.key === "Enter" && isTyping) {
    rows[0]?.click();
  } else if (!isTyping && (event.key === "/" || event.key === "Escape")) {
    query.select();
  } else {
    return;
  }
  event.preventDefault();
}

function switchTheme() {
  const current = document.documentElement.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  localStorage.theme = document.documentElement.dataset.theme = current === "dark" ? "light" : "dark";
}

let pause;
query.oninput = () => {
  document.body.classList.remove("reading");
  clearTimeout(pause);
  pause = setTimeout(search, 120);
};
filters.onchange = () => search();
results.onclick = event => event.target.closest("a") && document.body.classList.add("reading");
theme.onclick = switchTheme;
addEventListener("keydown", onKey);
addEventListener("hashchange", route);
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;

search();
route();
const {stats, sync} = await latestOnly()("overview");
showHealth(sync);
for (const name of ["provider", "device", "project"]) {
  filters.children.namedItem(name).append(...Object.keys(stats[`${name}s`]).filter(Boolean).map(value => new Option(value)));
}
