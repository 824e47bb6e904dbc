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
