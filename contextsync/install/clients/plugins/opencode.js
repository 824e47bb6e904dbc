// contextsync's hooks for OpenCode. `contextsync uninstall` removes this file.
import { spawnSync } from "node:child_process";

const [program, ...words] = COMMAND;

export const Contextsync = async ({ directory }) => {
  // Synchronous, since OpenCode does not wait for an event's handler before it exits.
  function hook(name, session, more = {}) {
    try {
      const input = JSON.stringify({ hook_event_name: name, session_id: session, cwd: directory, ...more });
      const { stdout } = spawnSync(program, words, { input, timeout: 5000, windowsHide: true });
      return JSON.parse(stdout).hookSpecificOutput.additionalContext;
    } catch {
      return "";
    }
  }

  const briefs = new Map();
  hook("SessionStart", "", { source: "silent" });
  return {
    event: async ({ event }) => {
      if (event.type === "session.created" && !event.properties.info.parentID) {
        briefs.set(event.properties.info.id, hook("UserPromptSubmit", event.properties.info.id));
      }
      if (event.type === "session.idle") hook("Stop", event.properties.sessionID);
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (briefs.get(sessionID)) system.push(briefs.get(sessionID));
    },
    "tool.execute.after": async ({ sessionID }, result) => {
      const note = result?.metadata?.exit && hook("PostToolUseFailure", sessionID, { error: result.output });
      if (note) result.output += `\n${note}`;
    },
  };
};
