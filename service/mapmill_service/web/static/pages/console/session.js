// The page's interface to the worker that evaluates commands.

import { sleep } from "../../lib/api.js";

/** @import { Completion, Output, Reply, Request } from "./worker/messages.js" */

// How long a command has to end by itself after Stop.
const STOP_GRACE_MILLISECONDS = 300;
// After this long, another Stop terminates the worker even inside a critical section.
const FORCE_AFTER_MILLISECONDS = 5000;

/** @param {(output: Output) => void} showOutput */
export function createSession(showOutput) {
  /** @type {Map<number, (result: any) => void>} */
  const pendingRequests = new Map();
  /** @type {Extract<Reply, {type: "snapshot"}> | undefined} The variables after the last command that ended. */
  let snapshot;
  /** @type {{stopUrl: string, stoppedAt?: number, isForced?: boolean} | undefined} */
  let runningCommand;
  let isCritical = false;
  let criticalEndedAt = 0;
  let lastId = 0;
  let worker = startWorker();

  function startWorker() {
    const newWorker = new Worker(new URL("worker/shell.worker.js", import.meta.url), { type: "module" });
    newWorker.onmessage = (/** @type {MessageEvent<Reply>} */ { data }) => {
      if (data.type === "snapshot") {
        snapshot?.port.close();
        snapshot = data;
      } else if (data.type === "critical") {
        isCritical = data.isActive;
        criticalEndedAt = performance.now();
      } else if (data.type !== "answer") showOutput(data);
      else {
        pendingRequests.get(data.id)?.(data.value);
        pendingRequests.delete(data.id);
      }
    };
    newWorker.onerror = () =>
      showOutput({
        type: "text",
        tone: "bad",
        text: "The console's code could not be run. Reload the page.",
      });
    // The new worker takes the port, and is in a critical section until it has sent a snapshot of its own.
    isCritical = Boolean(snapshot);
    if (snapshot) newWorker.postMessage({ type: "restore", port: snapshot.port }, [snapshot.port]);
    snapshot = undefined;
    return newWorker;
  }

  /** @param {Request} request @returns {Promise<any>} */
  function sendRequest(request) {
    worker.postMessage({ ...request, id: ++lastId });
    return new Promise((resolve) => pendingRequests.set(lastId, resolve));
  }

  function restartWorker() {
    const lostNames = snapshot?.lostNames.join(", ");
    const warning = lostNames ? ` These could not be copied, so define them again: ${lostNames}.` : "";
    worker.onmessage = null;
    worker.terminate();
    worker = startWorker();
    showOutput({
      type: "text",
      tone: "warn",
      text: `Stopped. Variables are as they were before you pressed Enter.${warning}`,
    });
    for (const resolve of pendingRequests.values()) resolve(undefined);
    pendingRequests.clear();
  }

  return {
    /** @param {string} text @returns {Promise<"done" | "unfinished" | undefined>} */
    async run(text) {
      const stopUrl = URL.createObjectURL(new Blob());
      runningCommand = { stopUrl };
      const outcome = await sendRequest({ type: "run", text, stopUrl });
      runningCommand = undefined;
      URL.revokeObjectURL(stopUrl);
      return outcome;
    },
    /** @param {string} text @returns {Promise<Completion>} */
    complete: async (text) => (await sendRequest({ type: "complete", text })) ?? { start: 0, options: [] },
    /** @param {string[]} paths */
    notifyUploaded: (paths) => worker.postMessage({ type: "uploaded", paths }),
    hasVariables: () => Boolean(snapshot?.variableCount),
    isStopping: () => runningCommand?.stoppedAt !== undefined,

    /** Ask the running command to end. If it does not, replace the worker. */
    async stop() {
      const command = runningCommand;
      if (!command) return;
      if (command.stoppedAt !== undefined) {
        command.isForced = performance.now() - command.stoppedAt > FORCE_AFTER_MILLISECONDS;
        return;
      }
      command.stoppedAt = performance.now();
      URL.revokeObjectURL(command.stopUrl);
      const isProtected = () => isCritical || performance.now() - criticalEndedAt < STOP_GRACE_MILLISECONDS;
      do await sleep(STOP_GRACE_MILLISECONDS);
      while (runningCommand === command && isProtected() && !command.isForced);
      if (runningCommand === command) restartWorker();
    },
  };
}
