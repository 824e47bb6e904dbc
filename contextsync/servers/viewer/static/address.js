// All that the page shows is in its address, so that reloading and going back restore it.

export const LIST = ["q", "provider", "device", "project", "role", "kind", "since"];

export const current = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const listState = () => Object.fromEntries(Object.entries(current()).filter(([name]) => LIST.includes(name)));

const hashOf = state => `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;

// The list stays as it is, and the reader shows something else.
export const linkTo = place => hashOf({...listState(), ...place});

export function amend(changes) {
  history.replaceState(history.state, "", hashOf({...current(), ...changes}));
}

export function go(place) {
  if (location.hash === linkTo(place)) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = linkTo(place);
}

// Another query gets an entry of its own, so that Back returns to the old query with what it had opened.
export function changeList(state) {
  const isReading = Object.keys(current()).some(name => !LIST.includes(name));
  history[isReading ? "pushState" : "replaceState"](null, "", hashOf(state));
  return isReading;
}

// Scroll positions are kept in the history's entry, which outlasts a reload.
export const remembered = () => history.state ?? {};
export const remember = places => history.replaceState({...remembered(), ...places}, "");
