// Records as a chart, whose type and columns the user chooses.

import { h, setChildren } from "../lib/dom.js";
import { formatCount, formatLabel } from "../lib/format.js";
import { isNumeric } from "../lib/records.js";
import { createChart } from "./charts.js";
import { createSelect } from "./widgets.js";

/** @typedef {{type: "bar" | "line" | "pie", values: number, labels: number}} Choice `values` and `labels` are column indexes. */

const MAX_POINTS = { bar: 20, line: 2000, pie: 9 };
// The hours of a day, the days of a month or the weeks of a year are all drawn.
const MAX_UNSORTED_BARS = 60;

/**
 * Up to a limit, records keep their order. Above it, a bar or pie chart shows the largest, and a line the first.
 * @param {(string | null)[][]} rows @param {Choice} choice @param {string} [name] Of the values.
 */
function createRecordChart(rows, { type, values, labels }, name) {
  const numbers = rows.map((row) => (isNumeric(row[values]) ? Number(row[values]) : Number.NaN));
  const rowIndexes = numbers.map((_, index) => index).filter((index) => !Number.isNaN(numbers[index]));
  const isTruncated = rowIndexes.length > (type === "bar" ? MAX_UNSORTED_BARS : MAX_POINTS[type]);
  if (isTruncated && type !== "line") rowIndexes.sort((left, right) => numbers[right] - numbers[left]);
  const points = (isTruncated ? rowIndexes.slice(0, MAX_POINTS[type]) : rowIndexes).map((index) => ({
    label: labels === values ? String(index + 1) : (rows[index][labels] ?? ""),
    value: numbers[index],
  }));
  // A job sorts its keys as text, which puts 10 before 2.
  const isSortedAsText = points.every(({ label }, index) => !index || points[index - 1].label <= label);
  if (!isTruncated && isSortedAsText && points.every(({ label }) => isNumeric(label)))
    points.sort((left, right) => Number(left.label) - Number(right.label));
  if (isTruncated && type === "pie")
    points.push({
      label: "All others",
      value: rowIndexes.slice(MAX_POINTS.pie).reduce((sum, index) => sum + numbers[index], 0),
    });
  const truncationNote = `The ${type === "line" ? "first" : "largest"} ${MAX_POINTS[type]} of ${formatCount(rowIndexes.length, "record")}`;
  return createChart({
    type,
    title: [name, isTruncated && truncationNote].filter(Boolean).join(" · ") || undefined,
    labels: points.map((point) => point.label),
    series: [{ name: name ?? "", values: points.map((point) => point.value) }],
  });
}

/** @param {(string | null)[][]} rows @param {number[]} numericIndexes The indexes of the numeric columns. @param {string[]} titles */
export function createChartView(rows, numericIndexes, titles) {
  const columns = [...rows[0].keys()];
  // Keys come first, and what was computed for them last.
  const values = numericIndexes[numericIndexes.length - 1];
  /** @type {Choice} */
  const choice = {
    type: "bar",
    values,
    labels: columns.find((columnIndex) => !numericIndexes.includes(columnIndex)) ?? 0,
  };
  const container = h("div");
  const renderChart = () => setChildren(container, createRecordChart(rows, choice, titles[choice.values]));

  /** @param {string} name @param {keyof Choice} key @param {(string | number)[]} options */
  function createChoiceSelect(name, key, options) {
    const formatOption = (/** @type {string | number} */ option) =>
      typeof option === "string" ? formatLabel(option) : (titles[option] ?? `Column ${option + 1}`);
    const control = createSelect(
      name,
      options.map((option) => [String(option), formatOption(option)]),
      String(choice[key]),
      () => {
        Object.assign(choice, { [key]: options[control.selectedIndex] });
        renderChart();
      },
    );
    return control;
  }

  const controls = h(
    "div",
    { class: "row" },
    createChoiceSelect("Type of chart", "type", Object.keys(MAX_POINTS)),
    numericIndexes.length > 1 && ["of", createChoiceSelect("Values", "values", numericIndexes)],
    (columns.length > 2 || numericIndexes.length > 1) && [
      "by",
      createChoiceSelect("Labels", "labels", columns),
    ],
  );
  return h("div", { class: "padded stack" }, controls, renderChart());
}
