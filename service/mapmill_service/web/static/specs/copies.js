// A job has private copies of its scripts and side files. They are deleted with the job.

import { getJson, postJson } from "../lib/api.js";

/** @import { Job, Spec } from "../lib/api.js" */
/** @typedef {{path: string, copy_path: string, state: "unchanged" | "changed" | "missing"}} JobFile */

const PATH_FIELDS = ["input", "files", "archives", "jar"];
const COPY_PREFIX = /^\/\.mapmill\/[^/]+\//;
const ALIAS_SUFFIX = /#[^#]*$/;
const DESIGN_FILES_DIRECTORY = "design-files/";

/** Applies `transform` to each path in `spec` and in its steps. @param {Spec} spec @param {(entry: string) => string} transform @returns {Spec} */
function mapEntries(spec, transform) {
  /** @param {unknown} value */
  const transformString = (value) => (typeof value === "string" ? transform(value) : value);
  return JSON.parse(JSON.stringify(spec), (name, value) => {
    if (!PATH_FIELDS.includes(name)) return value;
    return Array.isArray(value) ? value.map(transformString) : transformString(value);
  });
}

/** An entry is `path` or `path#alias`. As in the service, an exact match wins. @param {Spec} spec @param {Map<string, string>} replacements */
function replacePaths(spec, replacements) {
  return mapEntries(spec, (entry) => {
    const path = replacements.has(entry) ? entry : entry.replace(ALIAS_SUFFIX, "");
    return (replacements.get(path) ?? path) + entry.slice(path.length);
  });
}

/** @param {Spec} spec */
function listEntries(spec) {
  /** @type {Set<string>} */
  const entries = new Set();
  mapEntries(spec, (entry) => {
    entries.add(entry);
    return entry;
  });
  return [...entries];
}

/** @param {Spec} spec */
export function listCopiedPaths(spec) {
  return listEntries(spec).filter((entry) => COPY_PREFIX.test(entry));
}

/** The stored scripts and side files that the job copied. @param {Job} job @returns {Promise<JobFile[]>} */
export async function listJobFiles(job) {
  return (await getJson(`/jobs/${job.id}/files`)).items;
}

/** The job's spec as it was written. It names a copy only where no original exists. @param {string} jobId */
export async function loadEditableSpec(jobId) {
  const { copies = {}, ...spec } = (await getJson(`/jobs/${encodeURIComponent(jobId)}/design`)).spec;
  return replacePaths(spec, new Map(Object.entries(copies)));
}

/** Restores the names that `loadEditableSpec` replaced, so that a step which nobody edited is the same as in the job. @param {Spec} spec @param {Job} job @returns {Spec} */
export function restoreUploadedNames(spec, job) {
  const referencedPaths = new Set(
    listEntries(spec).flatMap((entry) => [entry, entry.replace(ALIAS_SUFFIX, "")]),
  );
  // A name that has been typed in since means the file in the store.
  const uploadedCopies = Object.entries(job.spec.copies ?? {}).filter(
    ([name, copy]) => referencedPaths.has(copy) && !referencedPaths.has(name),
  );
  const names = new Map(uploadedCopies.map(([name, copy]) => [copy, name]));
  return { ...replacePaths(spec, names), copies: Object.fromEntries(uploadedCopies) };
}

/** A design outlives any job, so the copies that `spec` names are copied to the home directory. @param {Spec} spec */
export async function persistCopiedFiles(spec) {
  const getPersistentPath = (/** @type {string} */ path) => path.replace(COPY_PREFIX, DESIGN_FILES_DIRECTORY);

  /** @param {string} source @returns {Promise<unknown>} */
  const copyFile = (source) =>
    postJson("/copy", { source, target: getPersistentPath(source) }).catch((error) => {
      if (error.status === 404 && ALIAS_SUFFIX.test(source))
        return copyFile(source.replace(ALIAS_SUFFIX, ""));
      // An earlier save put it there, and it may have been edited since.
      if (error.kind !== "conflict") throw error;
    });
  for (const source of listCopiedPaths(spec)) await copyFile(source);
  return mapEntries(spec, getPersistentPath);
}
