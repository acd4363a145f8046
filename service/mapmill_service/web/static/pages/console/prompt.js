// The line that commands are typed in, with its history and completion.

import { h, setChildren } from "../../lib/dom.js";
import { getPageContext } from "../../lib/paths.js";

/** @import { Completion } from "./worker/messages.js" */

const MAX_HISTORY_ENTRIES = 200;
const MAX_STORED_COMMAND_LENGTH = 10_000;
const MAX_COMPLETIONS = 60;

/** @param {string[]} texts */
function findCommonPrefix(texts) {
  return texts.reduce((common, text) => {
    let length = 0;
    while (length < common.length && common[length] === text[length]) length++;
    return common.slice(0, length);
  });
}

/** @param {(text: string) => void} run @param {(text: string) => Promise<Completion>} complete */
export function createPrompt(run, complete) {
  const storageKey = `console history of ${getPageContext().user}`;
  const input = h("textarea", {
    "aria-label": "Console",
    rows: 1,
    spellcheck: "false",
    autocapitalize: "off",
    autocomplete: "off",
    oninput: () => handleInput(),
    onkeydown,
  });
  const choices = h("div", { class: "choices", "aria-live": "polite" });
  /** @type {string[]} */
  let commandHistory = JSON.parse(localStorage.getItem(storageKey) ?? "[]");
  let historyOffset = 0;
  let draft = "";

  function handleInput() {
    input.rows = input.value.split("\n").length;
    setChildren(choices);
  }

  /** @param {string} text */
  function setText(text) {
    input.value = text;
    handleInput();
    input.focus();
  }

  /** @param {string[]} texts */
  function saveHistory(texts) {
    commandHistory = texts.slice(-MAX_HISTORY_ENTRIES);
    historyOffset = 0;
    // localStorage outlives the session, so commands with a job's secrets are not stored.
    const storedCommands = commandHistory.filter(
      (text) => text.length <= MAX_STORED_COMMAND_LENGTH && !/\bsecrets\b/.test(text),
    );
    localStorage.setItem(storageKey, JSON.stringify(storedCommands));
  }

  function submitCommand() {
    const text = input.value.trim();
    setText("");
    if (!text) return;
    saveHistory(text === commandHistory.at(-1) ? commandHistory : [...commandHistory, text]);
    run(text);
  }

  /** @param {number} step */
  function navigateHistory(step) {
    if (historyOffset + step < 0 || historyOffset + step > commandHistory.length) return;
    if (!historyOffset) draft = input.value;
    historyOffset += step;
    setText(historyOffset ? commandHistory[commandHistory.length - historyOffset] : draft);
  }

  async function completeWord() {
    const { value, selectionStart: end } = input;
    const { start, options } = await complete(value.slice(0, end));
    if (input.value !== value || !options.length) return;
    input.setRangeText(findCommonPrefix(options), start, end, "end");
    const visibleOptions =
      options.length > MAX_COMPLETIONS ? [...options.slice(0, MAX_COMPLETIONS), "…"] : options;
    setChildren(choices, options.length > 1 && visibleOptions.map((option) => h("span", {}, option)));
    choices.scrollIntoView({ block: "nearest" });
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.isComposing || event.shiftKey || event.altKey) return;
    const before = input.value.slice(0, input.selectionStart);
    const after = input.value.slice(input.selectionEnd);
    if (event.key === "Enter") submitCommand();
    // On an empty line, Tab moves the focus as usual.
    else if (event.key === "Tab" && before.trim()) completeWord();
    else if (event.key === "ArrowUp" && (!before.includes("\n") || (historyOffset && !after)))
      navigateHistory(1);
    else if (event.key === "ArrowDown" && !after.includes("\n")) navigateHistory(-1);
    else return;
    event.preventDefault();
  }

  /** Puts an incomplete command, such as an open block, back into the prompt. @param {string} text */
  function reopen(text) {
    if (commandHistory.at(-1) === text) saveHistory(commandHistory.slice(0, -1));
    setText(`${text}\n${input.value}`);
  }

  return { input, choices, setText, reopen };
}
