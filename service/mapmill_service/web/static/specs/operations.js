// One row in the form for a query's steps.

import { h } from "../lib/dom.js";
import { formatLabel } from "../lib/format.js";
import { createSelect } from "../ui/widgets.js";

/** @import { Spec } from "../lib/api.js" */

/** An example argument for each operation. */
const OPERATIONS = {
  where: "units > 3 AND item != 'ink'",
  select: "item, units * price AS worth",
  group_by: "region, item",
  count: "* for rows, or a column",
  sum: "units",
  avg: "units",
  min: "units",
  max: "units",
  distinct: "",
  order_by: "units DESC, item",
  take: "10",
  map_reduce: "mapper.py",
};
const MAP_REDUCE_FIELDS = { reducer: "reducer.py", schema: "word, count:long" };

/** `value` returns undefined while the row is blank. @param {Spec} step @param {string} name */
export function createOperationRow(step, name) {
  const names = /** @type {(keyof typeof OPERATIONS)[]} */ (Object.keys(OPERATIONS));
  const initialOperation = names.find((operationName) => (step[operationName] ?? null) !== null) ?? names[0];

  /** @param {string} part @param {unknown} initialValue @param {string} [example] */
  const createInput = (part, initialValue, example) =>
    h("input", {
      "aria-label": `${name} ${part}`,
      value: [initialValue ?? []].flat().join(", "),
      placeholder: example,
      spellcheck: "false",
      autocomplete: "off",
    });
  const argument = createInput("value", initialOperation === "distinct" ? "" : step[initialOperation]);
  const scriptInputs = Object.entries(MAP_REDUCE_FIELDS).map(([key, example]) => ({
    key,
    control: createInput(key, step[key], example),
  }));
  const operation = createSelect(
    name,
    names.map((operationName) => [operationName, formatLabel(operationName)]),
    initialOperation,
    updateInputs,
  );

  function updateInputs() {
    argument.placeholder = OPERATIONS[names[operation.selectedIndex]];
    argument.style.visibility = operation.value === "distinct" ? "hidden" : "";
    for (const { control } of scriptInputs) control.hidden = operation.value !== "map_reduce";
  }

  function getValue() {
    const [chosen, text] = [operation.value, argument.value.trim()];
    if (chosen === "distinct") return { distinct: true };
    if (chosen === "count") return { count: text || "*" };
    const filledInputs = scriptInputs.filter(({ control }) => chosen === "map_reduce" && control.value);
    // Any other blank step is kept, so that the service rejects it instead of running a different query.
    if (!text && chosen === names[0]) return undefined;
    return {
      [chosen]: chosen === "take" && /^\d+$/.test(text) ? Number(text) : text,
      ...Object.fromEntries(filledInputs.map(({ key, control }) => [key, control.value])),
    };
  }

  updateInputs();
  return { controls: [operation, argument, ...scriptInputs.map(({ control }) => control)], value: getValue };
}
