// contextsync's hooks for pi. `contextsync uninstall` removes this file.
import { execFile } from "node:child_process";

const [program, ...words] = COMMAND;

function hook(name, context, more = {}) {
  const session_id = context.sessionManager.getSessionId();
  const event = { agent: "pi", hook_event_name: name, session_id, cwd: context.cwd, ...more };
  return new Promise((resolve) => {
    const child = execFile(program, words, { timeout: name === "Stop" ? 25000 : 5000, windowsHide: true }, (_, printed) => {
      try {
        resolve(JSON.parse(printed).hookSpecificOutput.additionalContext);
      } catch {
        resolve("");
      }
    });
    child.stdin.on("error", () => {}).end(JSON.stringify(event));
  });
}

export default function (pi) {
  pi.on("session_start", async (_, context) => {
    const isResumed = context.sessionManager.getEntries().some((entry) => entry.type === "message");
    await hook("SessionStart", context, { source: isResumed ? "resume" : "silent" });
  });
  pi.on("before_agent_start", async (_, context) => {
    const content = await hook("UserPromptSubmit", context);
    if (content) return { message: { customType: "contextsync", content, display: false } };
  });
  pi.on("tool_result", async (event, context) => {
    if (!event.isError) return;
    const error = event.content.map((part) => part.text ?? "").join("\n");
    const text = await hook("PostToolUseFailure", context, { error });
    if (text) return { content: [...event.content, { type: "text", text }] };
  });
  pi.on("agent_end", async (_, context) => void (await hook("Stop", context)));
}
