// When each task ran.

import { getJsonWithRetry } from "../../lib/api.js";
import { h, setChildren } from "../../lib/dom.js";
import { formatCount, formatDuration, formatNumber } from "../../lib/format.js";
import { createCard } from "../../ui/widgets.js";

/** @import { Job } from "../../lib/api.js" */
/** @import { Task } from "./tasks.js" */

const PAGE_SIZE = 1000;
const MAX_PAGES = 25;
// The largest fraction of the time that fetching a running job's tasks may take.
const MAX_FETCH_TIME_FRACTION = 0.1;
// Consecutive tasks share a bar until it has this fraction of the width.
const MIN_BAR_WIDTH_FRACTION = 1 / 400;
const TICKS = [0, 0.25, 0.5, 0.75, 1];

/** Loads asynchronously, so that a job with many tasks does not delay the rest of the page. */
export function createTimeline() {
  const element = h("div", { class: "stack" });
  let nextUpdateTime = 0;
  let latestRequestId = 0;

  /** @param {Job} job */
  async function update(job) {
    const startTime = performance.now();
    if (!job.done && startTime < nextUpdateTime) return;
    nextUpdateTime = Number.POSITIVE_INFINITY;
    const requestId = ++latestRequestId;
    const { items, isComplete } = await fetchTasks(job);
    if (requestId !== latestRequestId) return;
    setChildren(element, items.length > 0 && renderTimeline(job, items, isComplete));
    nextUpdateTime = startTime + (performance.now() - startTime) / MAX_FETCH_TIME_FRACTION;
  }

  return { element, update };
}

/** Fetches the first MAX_PAGES pages and, past those, only running and failed tasks. @param {Job} job */
async function fetchTasks(job) {
  const fetchPage = (/** @type {import("../../lib/api.js").Query} */ query) =>
    getJsonWithRetry(`/jobs/${job.id}/tasks`, { limit: PAGE_SIZE, ...query });
  const pages = [await fetchPage({})];
  while (pages.at(-1).next && pages.length < MAX_PAGES)
    pages.push(await fetchPage({ cursor: pages.at(-1).next }));
  const cursor = pages.at(-1).next;
  for (const state of cursor ? ["running", "failed"] : []) pages.push(await fetchPage({ state, cursor }));
  return { items: pages.flatMap((page) => page.items), isComplete: !cursor };
}

/** A bar for each task, with one lane for each concurrent task. @param {Job} job @param {Task[]} items @param {boolean} isComplete */
function renderTimeline(job, items, isComplete) {
  const now = job.finished_at ? Date.parse(job.finished_at) : Date.now();
  const runs = items.map((task) => ({
    task,
    start: Date.parse(task.started_at),
    end: task.finished_at ? Date.parse(task.finished_at) : now,
  }));
  runs.sort((left, right) => left.start - right.start);
  const origin = runs[0].start;
  const span = Math.max(...runs.map((run) => run.end - origin), 1);
  /** @type {{task: Task, tasks: number, tone: string, start: number, end: number}[][]} */
  const lanes = [];
  for (const { task, start, end } of runs) {
    const tone = task.state === "succeeded" ? (task.id.includes("reduce") ? "reduce" : "map") : task.state;
    const lane = lanes.find((bars) => bars[bars.length - 1].end <= start) ?? lanes[lanes.push([]) - 1];
    const last = lane.at(-1);
    if (last?.tone === tone && end - last.start < span * MIN_BAR_WIDTH_FRACTION)
      Object.assign(last, { end, tasks: last.tasks + 1 });
    else lane.push({ task, tasks: 1, tone, start, end });
  }
  const bars = lanes.flatMap((lane, index) =>
    lane.map(({ task, tasks, tone, start, end }) => {
      const style = {
        "--lane": String(index),
        left: `${(100 * (start - origin)) / span}%`,
        width: `${(100 * (end - start)) / span}%`,
      };
      const subject =
        tasks > 1 ? `${task.id} and ${formatNumber(tasks - 1)} more` : `${task.id}, attempt ${task.attempt}`;
      const title = `${subject}: ${task.state}, ${formatDuration(end - start)}`;
      return h("div", { class: `task ${tone}`, style, title }, h("span", {}, task.id));
    }),
  );
  return createCard(
    "Timeline",
    h(
      "div",
      {
        class: "padded",
        role: "img",
        "aria-label": `${formatCount(items.length, "task")} over ${formatDuration(span)}`,
      },
      h("div", { class: "timeline", style: { "--lanes": String(lanes.length) } }, bars),
      h(
        "div",
        { class: "ticks hint" },
        TICKS.map((fraction) => h("span", {}, formatDuration(fraction * span))),
      ),
    ),
    h(
      "a",
      { href: "#tasks" },
      isComplete
        ? formatCount(items.length, "task")
        : `Only the first ${formatNumber(MAX_PAGES * PAGE_SIZE)} tasks, and those that run or have failed`,
    ),
  );
}
