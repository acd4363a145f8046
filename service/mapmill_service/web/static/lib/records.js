// Delimited text as rows.

/** @param {string} text */
export function splitLines(text) {
  return text ? text.replace(/\r?\n$/, "").split(/\r?\n/) : [];
}

/** Hadoop's text has no quoting. @param {string} text */
export function parseTsv(text) {
  return splitLines(text).map((line) => line.split("\t"));
}

/** The most frequent delimiter in the first line: a spreadsheet saves `;` where numbers have a decimal comma. @param {string} text */
export function detectDelimiter(text) {
  const [line] = text.replace(/"[^"]*"/g, "").split(/[\r\n]/, 1);
  return [",", ";", "\t", "|"].reduce((best, candidate) =>
    line.split(candidate).length > line.split(best).length ? candidate : best,
  );
}

/** As in RFC 4180: a quoted field may hold delimiters, line ends and doubled quotes. @param {string} text @param {string} delimiter */
export function parseCsv(text, delimiter) {
  const fieldPattern = new RegExp(
    `(?:"((?:[^"]|"")*)"|([^${delimiter}\\r\\n]*))([${delimiter}]|\\r\\n?|\\n|$)`,
    "gy",
  );
  const rows = [];
  let row = [];
  for (const match of text.matchAll(fieldPattern)) {
    if (!match[0] && !row.length) break;
    row.push(match[1]?.replaceAll('""', '"') ?? match[2]);
    if (match[3] !== delimiter) {
      rows.push(row);
      row = [];
    }
  }
  return rows;
}

/**
 * Converts Pig's `(a,{(1),(2)})` lines to tab-separated ones. Pig quotes nothing, so this returns null
 * if a comma or bracket inside a value makes the fields ambiguous.
 * @param {string} text @param {number} columnCount 0 if it is not known.
 */
export function convertTuplesToTsv(text, columnCount) {
  const rows = splitLines(text).map((line) => {
    let depth = 0;
    return line.slice(1, -1).replace(/[,()[\]{}]/g, (character) => {
      if (character !== ",") depth += "([{".includes(character) ? 1 : -1;
      return character === "," && !depth ? "\t" : character;
    });
  });
  const columnCounts = new Set([columnCount, ...rows.map((row) => row.split("\t").length)].filter(Boolean));
  return columnCounts.size === 1 && !text.includes("\t") ? rows.join("\n") : null;
}

/** The indexes of the columns that contain numbers, and otherwise only missing values. @param {unknown[][]} rows */
export function findNumericColumns(rows) {
  const isMissing = (/** @type {unknown} */ value) =>
    /^(|\\N|null|nan?|n\/a|none)$/i.test(String(value ?? ""));
  return [...(rows[0] ?? []).keys()].filter(
    (column) =>
      rows.some((row) => isNumeric(row[column])) &&
      rows.every((row) => isNumeric(row[column]) || isMissing(row[column])),
  );
}

/** @param {unknown} value */
export function isNumeric(value) {
  return typeof value === "string"
    ? /^\s*[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?\s*$/i.test(value)
    : typeof value === "number" || typeof value === "bigint";
}
