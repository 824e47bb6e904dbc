// Mark words in text that may run across bold, code and links.

import {element} from "./dom.js?token=TOKEN";

const patternOf = text => text.trim().split(/\s+/).map(word => word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")).join("\\s+");

// Return the matches in order, each as the marks that make it up.
export function markWords(root, words) {
  const wanted = words.filter(word => word.trim()).map(patternOf);
  if (!wanted.length) return [];
  const spans = [...root.textContent.matchAll(new RegExp(wanted.join("|"), "gi"))].map(found => [found.index, found.index + found[0].length]);
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT), nodes = [], marks = spans.map(() => []);
  while (walker.nextNode()) nodes.push(walker.currentNode);
  let offset = 0, next = 0;
  for (const node of nodes) {
    const text = node.data, pieces = [];
    let position = 0;
    for (; next < spans.length && spans[next][0] < offset + text.length; next++) {
      const start = Math.max(spans[next][0] - offset, 0), end = spans[next][1] - offset, mark = element("mark", {}, text.slice(start, end));
      marks[next].push(mark);
      pieces.push(text.slice(position, start), mark);
      position = end;
      if (end > text.length) break;
    }
    // White space between a table's cells or a list's items can hold no element.
    if (pieces.length && text.trim()) node.replaceWith(...pieces, text.slice(position));
    offset += text.length;
  }
  return marks.map(parts => parts.filter(mark => mark.isConnected));
}

// A long turn may hold the words many times. The hit is about `offset` characters in.
export function nearest(root, matches, offset) {
  const before = document.createRange();
  return matches.find(([mark]) => {
    before.setStart(root, 0);
    before.setEndBefore(mark);
    return before.toString().length >= offset * 0.9;
  }) ?? matches[0];
}
