// contextsync's hooks for OpenCode. `contextsync uninstall` removes this file.
import { spawnSync } from "node:child_process";

const [program, ...words] = COMMAND;

export const Contextsync = async ({ directory }) => {
  // Synchronous, since OpenCode does not wait for an event's handler before it exits.
  function hook(name, session, more = {}) {
    try {
      const input = JSON.stringify({ agent: "opencode", hook_event_name: name, session_id: session, cwd: directory, ...more });
      const { stdout } = spawnSync(program, words, { input, timeout: name === "Stop" ? 25000 : 5000, windowsHide: true });
      return JSON.parse(stdout).hookSpecificOutput.additionalContext;
    } catch {
      return "";
    }
  }

  const told = new Map(), subAgents = new Set();
  hook("SessionStart", "", { source: "silent" });
  return {
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created") {
        if (properties.info.parentID) subAgents.add(properties.info.id);
        else if (!told.has(properties.info.id)) told.set(properties.info.id, []);
      }
      if (type === "session.idle") hook("Stop", properties.sessionID);
    },
    "chat.message": async ({ sessionID }) => {
      if (subAgents.has(sessionID)) return;
      if (!told.has(sessionID)) hook("SessionStart", sessionID, { source: "resume" });
      told.set(sessionID, [...(told.get(sessionID) ?? []), hook("UserPromptSubmit", sessionID)].filter(Boolean));
    },
    // Some servers refuse a second system message, so the first one is extended.
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (told.get(sessionID)?.length) system[0] = [system[0], ...told.get(sessionID)].filter(Boolean).join("\n\n");
    },
    "tool.execute.after": async ({ sessionID }, result) => {
      const note = result?.metadata?.exit && hook("PostToolUseFailure", sessionID, { error: result.output });
      if (note) result.output += `\n${note}`;
    },
  };
};
