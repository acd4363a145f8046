// The console: JavaScript and file commands, Hive and Pig.

import { createPageHeader, createTabs } from "../../ui/widgets.js";
import { createScriptPanel } from "./scripts.js";
import { createTerminal } from "./terminal.js";

/** Leaving the page would discard its variables and results. @param {MouseEvent} event */
function openLinkInNewTab({ target }) {
  if (target instanceof Element) target.closest("a[href]:not([download])")?.setAttribute("target", "_blank");
}

/** @param {HTMLElement} main */
export default async function (main) {
  const panels = {
    JavaScript: createTerminal,
    Hive: () => createScriptPanel("hive"),
    Pig: () => createScriptPanel("pig"),
  };
  const initialTitle = Object.keys(panels).find((title) => location.hash === `#${title.toLowerCase()}`);
  const view = createTabs("Language", panels, initialTitle, (title) =>
    history.replaceState(null, "", `#${title.toLowerCase()}`),
  );
  main.append(
    createPageHeader("Console", "Explore your files, run queries and chart the answers."),
    view.element,
  );
  main.addEventListener("click", openLinkInNewTab);
  main.querySelector("textarea")?.focus();
}
