// Formats values as text, truncated so that any value displays quickly.

import { formatCount } from "../../../lib/format.js";

const MAX_TEXT_LENGTH = 65_536;
const MAX_NESTED_STRING_LENGTH = 200;
const MAX_MEMBERS = 100;
const MAX_VALUES = 2000;
const MAX_DEPTH = 4;
const MAX_LINE_LENGTH = 90;

/** An object can define a method with this key to format itself. */
export const INSPECT_METHOD = Symbol("inspect");

/** @param {string} text @param {number} maxLength @param {(text: string) => string} quote */
function truncateText(text, maxLength, quote = String) {
  const omittedCount = text.length - maxLength;
  return (
    quote(text.slice(0, maxLength)) +
    (omittedCount > 0 ? `… and ${formatCount(omittedCount, "more character")}` : "")
  );
}

/** A string by itself has no quotes, so that a file's text reads as it does in the file. @param {unknown} root */
export function inspect(root) {
  let valueCount = 0;

  /** @param {any} value @param {unknown[]} ancestors @returns {string} */
  function formatValue(value, ancestors) {
    valueCount++;
    if (typeof value === "string") return truncateText(value, MAX_NESTED_STRING_LENGTH, JSON.stringify);
    if (typeof value === "function") return `[function ${value.name || "with no name"}]`;
    if (typeof value !== "object" || !value || value instanceof Error || value instanceof RegExp)
      return String(value);
    if (value instanceof Date) return value.toJSON() ?? String(value);
    if (value[INSPECT_METHOD]) return value[INSPECT_METHOD]();
    if (ancestors.includes(value)) return "[circular]";
    if (ancestors.length === MAX_DEPTH) return "…";

    const formatMember = (/** @type {unknown} */ part) => formatValue(part, [...ancestors, value]);
    const isList = Array.isArray(value) || value instanceof Set || ArrayBuffer.isView(value);
    /** @type {any} */
    const members = isList || value instanceof Map ? value : Object.keys(value);
    const parts = [];
    for (const member of Symbol.iterator in members ? members : []) {
      if (parts.length === MAX_MEMBERS || valueCount > MAX_VALUES) {
        parts.push(`… and ${formatCount((members.length ?? members.size) - parts.length, "more item")}`);
        break;
      }
      if (isList) parts.push(formatMember(member));
      else if (value instanceof Map) parts.push(`${formatMember(member[0])} => ${formatMember(member[1])}`);
      else
        parts.push(
          `${/^[\w$]+$/.test(member) ? member : formatMember(member)}: ${formatMember(value[member])}`,
        );
    }
    const type = String(Object.getPrototypeOf(value)?.constructor?.name ?? "").replace(
      /^(Object|Array)$/,
      "",
    );
    const [open, close] = isList ? "[]" : "{}";
    const singleLine = parts.join(", ");
    const fitsOneLine =
      !singleLine.includes("\n") &&
      (singleLine.length <= MAX_LINE_LENGTH || parts.every((part) => part.length < 12));
    const body = fitsOneLine ? singleLine : `${`\n${parts.join(",\n")}`.replaceAll("\n", "\n  ")}\n`;
    return `${type && `${type} `}${open}${body}${close}`;
  }

  return truncateText(typeof root === "string" && root ? root : formatValue(root, []), MAX_TEXT_LENGTH);
}
