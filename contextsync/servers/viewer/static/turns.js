// A page of turns, with the work folded between them.

import {linkTo} from "./address.js?token=TOKEN";
import {count, element, moment} from "./dom.js?token=TOKEN";
import {url} from "./server.js?token=TOKEN";

const DONE = {command: "ran", path: "read", edit: "changed"}, TRIED = {path: "read", attempt: "edit"};
const PICTURE = /\.(png|jpe?g|gif|webp)$|^image$/i;

export function turnsOf(page) {
  const after = new Map();
  for (const step of page.work) after.set(step.after, [...after.get(step.after) ?? [], step]);
  const steps = id => after.has(id) && workOf(after.get(id), page.project);
  return [steps(null), ...page.messages.flatMap(message => [turn(message), steps(message.record_id)])].filter(Boolean);
}

function turn(message) {
  const link = element("a", {href: linkTo({record: message.record_id})}, moment(message.timestamp) ?? "undated");
  return element("article", {id: message.record_id, className: message.role === "user" ? "user" : ""},
    element("div", {className: "facts"}, element("b", {}, message.role === "user" ? "You" : "Assistant"), link, message.superseded && "superseded"),
    element("div", {className: "text", innerHTML: message.html}),
    message.assets.map(attachment));
}

function attachment({asset_id: id, name}) {
  const address = url("asset", {id}), link = element("a", {href: address, target: "_blank"}, name);
  const picture = element("img", {alt: name, onerror: () => picture.replaceWith(PICTURE.test(name) ? `${name} is not on this device.` : link)});
  picture.src = address;
  return element("div", {className: "facts"}, picture);
}

// Files that were only read are many, and say little.
function workOf(steps, project) {
  const isRead = step => step.kind === "path" && !["failed", "refused"].includes(step.outcome);
  const reads = steps.filter(isRead), rest = steps.filter(step => !isRead(step));
  const files = reads.map(step => element("div", {id: step.record_id}, fileLink(step.text, project)));
  const summary = reads.length === 1 ? reads[0].text : count(reads.length, "file");
  return element("div", {className: "work"}, reads.length > 0 && fold({kind: "path"}, summary, files), rest.map(step => stepOf(step, project)));
}

function stepOf(step, project) {
  const lines = step.text ? step.text.split("\n") : [];
  if (step.kind === "edit") {
    const removed = step.removed ? step.removed.split("\n") : [];
    const side = (className, sign, own) => own.length > 0 && element("pre", {className}, own.map(line => `${sign} ${line}`).join("\n"));
    const summary = `${step.path}  +${lines.length}${removed.length ? ` −${removed.length}` : ""}`;
    return fold(step, summary, [side("removed", "-", removed), side("added", "+", lines), fileLink(step.path, project, "This file's history")]);
  }
  const body = step.html ? element("div", {className: "text", innerHTML: step.html}) : element("pre", {}, step.text);
  return fold(step, step.path ?? lines.find(line => line.trim()) ?? "", body);
}

function fold(step, summary, body) {
  const state = step.outcome === "unknown" ? "outcome unknown" : step.outcome;
  const name = state && state !== "succeeded" ? `${TRIED[step.kind] ?? step.kind}, ${state}` : DONE[step.kind] ?? step.kind;
  const label = name + (step.by_sub_agent ? " (sub-agent)" : "");
  return element("details", {className: `step-${step.kind}`, ...step.record_id && {id: step.record_id}},
    element("summary", {}, element("b", {}, label), " ", summary.slice(0, 200)), body);
}

const fileLink = (file, project, text = file) => element("a", {href: linkTo({page: "blame", file, in: project})}, text);
