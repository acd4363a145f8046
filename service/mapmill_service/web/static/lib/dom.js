// Builds elements. A string always becomes text: nothing here, or anywhere else, parses markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | readonly (Leaf | readonly Leaf[])[]} Child */
/**
 * Attributes by their HTML names; `true` sets one, and `false`, null and undefined leave it out.
 * `onclick` and the like take functions, and `style` an object of CSS properties.
 * @typedef {Record<string, string | number | boolean | null | undefined | Record<string, string> | ((event: any) => unknown)>} Attributes
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return setChildren(setAttributes(document.createElement(tag), attributes), ...children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return setChildren(
    setAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes),
    ...children,
  );
}

/**
 * Replaces an element's children.
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {Child[]} children
 */
export function setChildren(parent, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(2)) {
    if (child || child === 0) fragment.append(child instanceof Node ? child : String(child));
  }
  parent.replaceChildren(fragment);
  return parent;
}

/**
 * Renders text between backticks in `message` as code. A quoted value is user text, and is left unchanged.
 * @param {Child} message Only strings are changed. @returns {Leaf[]}
 */
export function renderInlineCode(message) {
  return [message].flat(2).flatMap(
    /** @returns {Leaf[]} */ (part) => {
      if (typeof part !== "string") return [part];
      return part
        .split(/((?<!\w)'[^'\n]*'|(?<!\w)"[^"\n]*"|`[^`\n]+`)/)
        .map((segment, index) =>
          index % 2 && segment[0] === "`" ? h("code", {}, segment.slice(1, -1)) : segment,
        );
    },
  );
}

/** Makes the browser save `content` as the file `name`. @param {Blob} content @param {string} name */
export function downloadBlob(content, name) {
  const href = URL.createObjectURL(content);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

let lastId = 0;

export function generateId() {
  return `id-${++lastId}`;
}

/**
 * @template {HTMLElement | SVGElement} Target
 * @param {Target} element
 * @param {Attributes} attributes
 */
function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (typeof value === "object")
      for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  return element;
}
