// Parses lines into objects, by a schema such as `word, count:long`, as mapmill_common.schemas does.

import { ProblemError } from "../../../lib/api.js";
import { isNumeric, splitLines } from "../../../lib/records.js";

/** @typedef {{name: string, type: string, null?: string}} Column `null` is the text that represents null in a string column. */

const TYPE_ALIASES = {
  string: ["str", "text", "chararray", "varchar"],
  long: ["int", "integer", "bigint"],
  double: ["float"],
  boolean: ["bool"],
};
/** @type {Record<string, (text: string) => unknown>} Each returns undefined for text that is not of its type. */
const PARSERS = {
  long(text) {
    if (!/^[-+]?\d+$/.test(text)) return undefined;
    return Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text);
  },
  double(text) {
    if (/^[-+]?inf(inity)?$/i.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
    return isNumeric(text) || /^[-+]?nan$/i.test(text) ? Number(text) : undefined;
  },
  boolean: (text) => (/^(true|1)$/i.test(text) ? true : /^(false|0)$/i.test(text) ? false : undefined),
};

/** @param {string} typeName */
export function resolveTypeName(typeName) {
  const lower = typeName.toLowerCase();
  return Object.entries(TYPE_ALIASES).find(
    ([type, aliases]) => type === lower || aliases.includes(lower),
  )?.[0];
}

/** @param {string} schema @returns {Column[]} */
function parseSchema(schema) {
  const seen = new Set();
  const entries = schema
    .trim()
    .replace(/^\(|\)$/g, "")
    .split(",");
  return entries.map((entry) => {
    const [, name, typeName = "string"] =
      entry.match(/^\s*([\p{L}_][\p{L}\p{N}_]*)\s*(?::\s*(\w+)\s*)?$/u) ?? [];
    if (!name)
      throw new ProblemError(`"${entry.trim()}" is not a column. Write a schema like "word, count:long".`);
    const type = resolveTypeName(typeName);
    if (!type)
      throw new ProblemError(
        `There is no type ${typeName}. Use one of: ${Object.keys(TYPE_ALIASES).join(", ")}.`,
      );
    if (seen.has(name))
      throw new ProblemError(`The schema names ${name} twice. Give each column its own name.`);
    seen.add(name);
    return { name, type };
  });
}

/** @param {string} field @param {Column} column @param {number} lineNumber */
function parseField(field, { name, type, null: nullText }, lineNumber) {
  if (type === "string") return field === nullText ? null : field;
  const text = field.trim();
  const value = ["", "\\N", "NULL"].includes(text) ? null : PARSERS[type](text);
  if (value !== undefined) return value;
  throw new ProblemError(
    `Line ${lineNumber}: "${field.slice(0, 80)}" is not a ${type}, as ${name} must be. Read it as a string.`,
  );
}

/** With `byQuery`, a blank line is a record too. @param {string} text @param {Column[]} columns */
export function parseRecords(text, columns, { separator = "\t", byQuery = false }) {
  // Each part of an output may start with the byte order mark of the script that wrote it.
  return splitLines(text.replace(/(?<=^|\n)\ufeff/g, "")).flatMap((line, index) => {
    // A line that a script wrote with no tab is stored with one at its end.
    if (!byQuery && columns.length > 1 && /^ *\t?$/.test(line)) return [];
    const fields = (separator === "\t" ? line : line.replace(/\t$/, "")).split(separator);
    if (fields.length === columns.length + 1 && !fields.at(-1)) fields.pop();
    if (fields.length !== columns.length)
      throw new ProblemError(
        `Line ${index + 1} has ${fields.length} fields when cut at ${JSON.stringify(separator)}, and the schema has ` +
          `${columns.length}. Name every column, or give the right separator.`,
      );
    return Object.fromEntries(
      columns.map((column, columnIndex) => [column.name, parseField(fields[columnIndex], column, index + 1)]),
    );
  });
}

/** @param {any} source Text, or what `fs.read` gave. @param {unknown} schema @param {string} [separator] */
export function parse(source, schema, separator) {
  const text = source?.data ?? source;
  if (typeof text !== "string" || typeof schema !== "string")
    throw new ProblemError('Give a text and a schema, as in parse(file.data, "word, count:long").');
  return parseRecords(text, parseSchema(schema), { separator });
}
