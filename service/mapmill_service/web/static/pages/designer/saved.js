import { getJson } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { getDesignName, renderDesignSummary, submitDesign } from "../../specs/designs.js";
import { createPagedList } from "../../ui/tables.js";
import { createButton, createEmptyState } from "../../ui/widgets.js";

/** @import { Design } from "../../specs/designs.js" */

/** A card that loads and lists the saved designs, except workflows. */
export function createDesignList() {
  const list = createPagedList((cursor) => getJson("/designs", { cursor }), renderDesigns);
  list.element.prepend(h("header", {}, h("h2", {}, "Saved designs")));
  list.restart();
  return list;
}

/** @param {Design[]} designs */
function renderDesigns(designs) {
  const jobDesigns = designs.filter(({ kind }) => kind !== "workflow");
  return jobDesigns.length
    ? h("ul", { class: "designs" }, jobDesigns.map(renderDesign))
    : createEmptyState("file", "No designs yet", "Save one to run it again later, or on a schedule.");
}

/** @param {Design} design */
function renderDesign(design) {
  const submitButton = createButton("Submit", () => submitDesign(design));
  submitButton.ariaLabel = `Submit ${getDesignName(design)}`;
  return h(
    "li",
    {},
    h("div", { class: "grow" }, renderDesignSummary(design, "/designer")),
    !design.error && submitButton,
  );
}
