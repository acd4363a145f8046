// Tab completion of the text before the cursor. It calls none of the user's functions.

import { ProblemError } from "../../../lib/api.js";
import { getBaseName } from "../../../lib/paths.js";
import { COMMANDS, isCommand } from "./commands.js";
import { Query } from "./queries.js";
import { requestJsonSync } from "./store.js";

/** @import { Entry } from "../../../lib/api.js" */
/** @import { Completion } from "./messages.js" */

/** @param {string} prefix @param {boolean} isQuoted @returns {string[]} The completions of `prefix`. */
function completePath(prefix, isQuoted) {
  const directory = prefix.slice(0, prefix.lastIndexOf("/") + 1);
  try {
    /** @type {Entry[]} */
    const entries = requestJsonSync("GET", "/objects", {
      folder: directory,
      prefix: prefix.slice(directory.length),
    }).items;
    const options = entries.map(
      ({ key, type }) => directory + getBaseName(key) + (type === "folder" ? "/" : ""),
    );
    const needsQuotes = options.length === 1 && !isQuoted && /\s/.test(options[0]);
    return needsQuotes ? [`"${options[0]}"`] : options.filter((option) => option.startsWith(prefix));
  } catch (error) {
    if (error instanceof ProblemError) return [];
    throw error;
  }
}

/** @param {any} value */
function listPropertyNames(value) {
  const names = [];
  const isIndexed = typeof value === "string" || Array.isArray(value) || ArrayBuffer.isView(value);
  let object = value === undefined || value === null ? null : Object(value);
  if (isIndexed) object = Object.getPrototypeOf(object);
  for (; object && object !== Object.prototype; object = Object.getPrototypeOf(object))
    names.push(Object.getOwnPropertyNames(object));
  return [...new Set(names.flat())].filter((name) => /^[a-z_$][\w$]*$/i.test(name) && name !== "constructor");
}

/** @param {string} before The text up to the name that is being typed. */
function resolveReceiver(before) {
  if (!before.endsWith(".")) return globalThis;
  if (/\)\s*\.$/.test(before)) {
    if (/\bfs\.read\([^()]*\)\.$/.test(before)) return { path: "", data: "" };
    return /\b[fF]rom\(/.test(before) ? Query.prototype : null;
  }
  const names = before.match(/[\w$]+(?:\.[\w$]+|\[\d+\])*\.$/)?.[0].match(/[\w$]+/g);
  try {
    return names?.reduce((/** @type {any} */ value, name) => value?.[name], globalThis);
  } catch {
    return null;
  }
}

/** @param {string} text @returns {Completion} */
export function getCompletion(text) {
  const line = text.slice(text.lastIndexOf("\n") + 1);
  /** @param {string} prefix @param {string[]} options */
  const createCompletion = (prefix, options) => ({
    start: text.length - prefix.length,
    options: options.toSorted(),
  });
  /** @param {string} prefix @param {string[]} names */
  const completeName = (prefix, names) =>
    createCompletion(
      prefix,
      names.filter((name) => name.startsWith(prefix)),
    );

  const stringPrefix = line.replace(/"[^"]*"|'[^']*'/g, "").match(/["'](.*)$/)?.[1];
  if (stringPrefix !== undefined) return createCompletion(stringPrefix, completePath(stringPrefix, true));
  if (/^\s*#\w*$/.test(line)) return completeName(line.trim().slice(1), Object.keys(COMMANDS));
  if (isCommand(line) && /\S\s/.test(line)) {
    const word = line.split(/\s/).at(-1) ?? "";
    return createCompletion(word, completePath(word, false));
  }
  const name = line.match(/[\w$]*$/)?.[0] ?? "";
  return completeName(name, listPropertyNames(resolveReceiver(text.slice(0, text.length - name.length))));
}
