// Chat text reaches the page as text nodes, or as HTML that the server has built with the text's own tags off.

export const byId = id => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat(2).filter(child => child || child === 0));
  return node;
}

export const day = time => time && new Date(time).toLocaleDateString(undefined, {dateStyle: "medium"});
export const moment = time => time && new Date(time).toLocaleString(undefined, {dateStyle: "medium", timeStyle: "short"});
export const nameOf = found => found.title || found.opening?.slice(0, 80) || "Untitled";
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const facts = (...parts) => element("div", {className: "facts"}, parts.filter(Boolean).join(" · "));
export const on = found => `on ${found.devices.join(", ")}`;
export const code = text => element("code", {}, text);

export function table(headings, rows) {
  const row = (tag, cells) => element("tr", {}, cells.map(cell => element(tag, {}, cell)));
  return element("div", {className: "wide"}, element("table", {}, row("th", headings), rows.map(cells => row("td", cells))));
}

// An id comes from a file, and is about to be pasted into a shell.
export function resumeCommand(chat, profile) {
  const id = /^\w[\w.-]*$/.test(chat.short_id) ? chat.short_id : chat.key;
  const command = `contextsync resume ${id}${profile === "default" ? "" : ` --profile ${profile}`}`;
  const button = element("button", {ariaLabel: `Copy ${command}`}, "Copy");
  button.onclick = async () => {
    await navigator.clipboard.writeText(command);
    button.textContent = "Copied";
  };
  return element("div", {className: "command"}, code(command), button);
}

// Wrap each occurrence of the words, and return the first.
export function markWords(root, words) {
  const wanted = words.filter(Boolean).map(word => word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"));
  if (!wanted.length) return null;
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT), nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  for (const node of nodes) {
    const pieces = node.data.split(new RegExp(`(${wanted.join("|")})`, "i"));
    if (pieces.length > 1) node.replaceWith(...pieces.map((piece, at) => at % 2 ? element("mark", {}, piece) : piece));
  }
  return root.querySelector("mark");
}
