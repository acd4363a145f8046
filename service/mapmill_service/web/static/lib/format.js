// Formats numbers, sizes and times for display.

const NUMBER_FORMAT = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const TIMESTAMP_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {number} value */
export function formatNumber(value) {
  return NUMBER_FORMAT.format(value);
}

/** Such as `1,204 files`. @param {number} amount @param {string} noun */
export function formatCount(amount, noun) {
  return `${formatNumber(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

/** Rounded down, so that 100% means done. @param {number} fraction */
export function formatPercent(fraction) {
  return `${Math.floor(fraction * 100)}%`;
}

/** @param {number} size */
export function formatBytes(size) {
  const power = Math.min(Math.floor(Math.log2(size || 1) / 10), 4);
  return `${formatNumber(size / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} milliseconds */
export function formatDuration(milliseconds) {
  if (milliseconds < 1000) return `${Math.max(Math.round(milliseconds), 0)} ms`;
  if (milliseconds < 60_000) return `${formatNumber(milliseconds / 1000)} s`;
  const seconds = Math.round(milliseconds / 1000);
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${seconds % 60} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** How long a job or a task has run. @param {{started_at: string | null, finished_at: string | null}} run */
export function formatElapsed({ started_at, finished_at }) {
  return started_at
    ? formatDuration((finished_at ? Date.parse(finished_at) : Date.now()) - Date.parse(started_at))
    : "";
}

/** In the browser's time zone. @param {string | null} time */
export function formatTimestamp(time) {
  return time ? TIMESTAMP_FORMAT.format(new Date(time)) : "";
}

/** The job's name, or else its command and inputs. @param {import("./api.js").Job} job */
export function formatJobTitle({ name, kind, spec: { mapper, command, jar, input } }) {
  const inputPaths = [input ?? []].flat().map((path) => path.replace(/^\/\.mapmill\/.*\//, ""));
  const title = [mapper ?? command ?? jar ?? `${formatLabel(kind)} job`, inputPaths.join(", ")]
    .filter(Boolean)
    .join(" on ");
  return name || (title.length > 80 ? `${title.slice(0, 80)}…` : title);
}

/** A field's name as a label. @param {string} name */
export function formatLabel(name) {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}
