// The user's data as a chart or a table.

import { ProblemError } from "../../../lib/api.js";
import { formatNumber } from "../../../lib/format.js";
import { isNumeric } from "../../../lib/records.js";
import { inspect } from "./inspect.js";
import { showOutput } from "./messages.js";

/** @import { Chart } from "../../../ui/charts.js" */
/** @typedef {{x?: string, y?: string | string[], title?: string}} Options */

const MAX_ROWS = { bar: 2000, pie: 500, line: 100_000, table: 100_000 };

/**
 * Takes a list of objects, of lists or of values; or an object or a Map from labels to values.
 * @param {unknown} data @param {keyof typeof MAX_ROWS} figure
 */
function tabulate(data, figure) {
  if (typeof data !== "object" || !data)
    throw new ProblemError("Give a list of records, such as parse() returns.");
  const pairs = data instanceof Map ? [...data] : Array.isArray(data) ? null : Object.entries(data);
  /** @type {any[]} */
  const records = pairs?.map(([label, value]) => ({ label, value })) ?? /** @type {unknown[]} */ (data);
  if (!records.length) throw new ProblemError("There are no records to show.");
  if (records.length > MAX_ROWS[figure])
    throw new ProblemError(
      `That is over ${formatNumber(MAX_ROWS[figure])} records. Show fewer, as with data.slice(0, 20).`,
    );
  const rows = Array.from(records, (row) => (typeof row === "object" && row ? row : { value: row }));
  return { rows, columns: [...new Set(rows.flatMap(Object.keys))] };
}

/** @param {Chart["type"]} type */
function createChartFunction(type) {
  /** By default the first column gives the labels, and each other column of numbers a series. @param {unknown} data @param {Options} options */
  return (data, { x, y, title } = {}) => {
    const { rows, columns } = tabulate(data, type);
    const numericColumns = columns.filter(
      (name) => rows.some((row) => isNumeric(row[name])) && rows.every((row) => isNumeric(row[name] ?? 0)),
    );
    const otherColumns = columns.filter((name) => ![y].flat().includes(name));
    const labelColumn =
      x ??
      otherColumns.find((name) => !numericColumns.includes(name)) ??
      (columns.length > 1 ? otherColumns[0] : undefined);
    const seriesColumns = [y ?? numericColumns.filter((name) => name !== String(labelColumn))]
      .flat()
      .map(String);
    const unknown = [x ?? [], seriesColumns].flat().find((name) => !columns.includes(String(name)));
    if (unknown !== undefined)
      throw new ProblemError(`There is no column ${unknown}. There are: ${columns.join(", ")}.`);
    if (!seriesColumns.length || !seriesColumns.every((name) => numericColumns.includes(name)))
      throw new ProblemError('A chart needs a column of numbers, such as count in "word, count:long".');
    const labels = rows.map((row, index) =>
      String(labelColumn === undefined ? index + 1 : (row[labelColumn] ?? "")),
    );
    const series = seriesColumns.map((name) => ({
      name,
      values: rows.map((row) => Number(row[name] ?? Number.NaN)),
    }));
    showOutput({ type: "chart", chart: { type, labels, series, title: title && String(title) } });
  };
}

export const graph = {
  bar: createChartFunction("bar"),
  line: createChartFunction("line"),
  pie: createChartFunction("pie"),
};

/** @param {unknown} data */
export function table(data) {
  const { rows, columns } = tabulate(data, "table");
  const formatCell = (/** @type {unknown} */ value) => ((value ?? "") === "" ? "" : inspect(value));
  showOutput({
    type: "table",
    titles: columns,
    rows: rows.map((row) => columns.map((name) => formatCell(row[name]))),
  });
}
