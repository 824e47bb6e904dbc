const token = new URLSearchParams(location.search).get("token");

export const url = (route, parameters) => `api/${route}?${new URLSearchParams({...parameters, token})}`;

export async function ask(route, parameters, signal) {
  const reply = await fetch(url(route, parameters), {signal}).catch(error => {
    throw signal?.aborted ? error : new Error("The viewer has stopped. Run `contextsync serve` again.");
  });
  if (reply.status === 401) throw new Error("This link has expired. Open the new link that `contextsync serve` prints.");
  const body = await reply.json().catch(() => ({}));
  signal?.throwIfAborted();
  if (!reply.ok) throw Object.assign(new Error(body.error ?? `The viewer failed, with status ${reply.status}.`), {status: reply.status});
  return body;
}

// A pane shows only the answer to its latest request.
export function latestOnly() {
  let controller;
  return (route, parameters) => {
    controller?.abort();
    controller = new AbortController();
    return ask(route, parameters, controller.signal);
  };
}
