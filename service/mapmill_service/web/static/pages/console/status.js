import { h, renderInlineCode, setChildren } from "../../lib/dom.js";
import { formatCount, formatElapsed, formatLabel, formatPercent } from "../../lib/format.js";
import { getFilesPageUrl, getJobPageUrl } from "../../lib/paths.js";
import { createNewTabLink, createStateBadge } from "../../ui/widgets.js";

/** @import { Job } from "../../lib/api.js" */

/** One line that follows a job. @param {string} id */
export function createStatusLine(id) {
  const state = h("span");
  const detail = h("span", { class: "muted" });
  const log = createNewTabLink(`${getJobPageUrl(id)}#log`, "View Log");

  /** @param {Job} job */
  function update(job) {
    if (state.textContent !== formatLabel(job.state)) setChildren(state, createStateBadge(job.state));
    const { fraction, phase } = job.progress;
    const records = job.summary.output_records;
    const parts = [
      job.waiting && renderInlineCode(job.waiting),
      job.state === "running" && `${formatPercent(fraction)} ${phase}`,
      job.state === "succeeded" && [
        records === undefined ? "Output in " : `${formatCount(records, "record")} in `,
        createNewTabLink(getFilesPageUrl(job.output), job.output),
      ],
      formatElapsed(job),
    ];
    setChildren(
      detail,
      parts.filter(Boolean).flatMap((part, index) => [index > 0 && " · ", part]),
    );
  }

  return { element: h("div", { class: "row status" }, state, detail, log), update };
}
