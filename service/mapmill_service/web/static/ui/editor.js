// Source text: shown with line numbers, or edited.

import { h, setChildren } from "../lib/dom.js";
import { createTextBlock } from "./widgets.js";

/** @typedef {{text: string, start: number, next: number | null, size: number | null, binary: boolean, spans: [string, string][] | null}} Preview */

/** The nodes of each line, with syntax highlighting. @param {Pick<Preview, "text" | "spans">} page */
export function highlightLines({ text, spans }) {
  /** @type {(Node | string)[][]} */
  const lines = [[]];
  for (const [role, spanText] of spans ?? [["", text]]) {
    spanText.split("\n").forEach((part, index) => {
      if (index) lines.push([]);
      if (part) lines[lines.length - 1].push(role ? h("span", { class: `token-${role}` }, part) : part);
    });
  }
  return text.endsWith("\n") ? lines.slice(0, -1) : lines;
}

/** @param {string} name @param {(Node | string)[][]} lines @param {{first?: number, marked?: number}} options */
export function renderNumberedLines(name, lines, { first: firstLine = 1, marked: markedLine } = {}) {
  const element = createTextBlock(
    name,
    lines.map((line, index) =>
      h(
        firstLine + index === markedLine ? "mark" : "span",
        { class: "line", "data-number": firstLine + index },
        line,
        "\n",
      ),
    ),
  );
  element.classList.add("numbered");
  return element;
}

/** A text area with line numbers and automatic indentation. Tab moves the focus as usual. @param {string} name @param {string} text */
export function createCodeEditor(name, text = "") {
  const input = h(
    "textarea",
    { "aria-label": name, spellcheck: "false", autocapitalize: "off", wrap: "off" },
    text,
  );
  const gutter = h("div", { "aria-hidden": "true" });
  let lineCount = 0;

  function updateLineNumbers() {
    const length = input.value.split("\n").length;
    if (length !== lineCount) setChildren(gutter, Array.from({ length }, (_, index) => index + 1).join("\n"));
    lineCount = length;
    gutter.style.translate = `0 ${-input.scrollTop}px`;
  }

  input.addEventListener("input", updateLineNumbers);
  input.addEventListener("scroll", updateLineNumbers);
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.ctrlKey || event.metaKey || event.isComposing) return;
    const before = input.value.slice(0, input.selectionStart);
    const indentation = before.slice(before.lastIndexOf("\n") + 1).match(/^[ \t]+/);
    // The only way to insert text that the browser can undo.
    if (indentation && document.execCommand("insertText", false, `\n${indentation[0]}`))
      event.preventDefault();
  });
  updateLineNumbers();
  return { element: h("div", { class: "editor" }, gutter, input), input };
}
