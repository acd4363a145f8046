// The Files page: a directory's entries, or one file's text.

import { getJson, getObjectUrl, ProblemError } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { getBaseName, toShortPath } from "../../lib/paths.js";
import { createBreadcrumbs } from "../../ui/pathlinks.js";
import { createButton, createEmptyState, createPageHeader } from "../../ui/widgets.js";
import { showDirectory } from "./directory.js";
import { showFile } from "./file.js";

/** @param {HTMLElement} main @param {import("../../start.js").Context} context */
export default async function (main, { home }) {
  const path = toShortPath(new URLSearchParams(location.search).get("path") ?? "", home);
  try {
    const entry = await getJson(getObjectUrl(path), { info: true });
    await (entry.type === "folder" ? showDirectory(main, path) : showFile(main, entry));
  } catch (error) {
    if (!(error instanceof ProblemError)) throw error;
    const reason = createEmptyState(
      "alert",
      "This cannot be shown",
      error.message,
      createButton("Go to your home", "/files"),
    );
    main.replaceChildren(
      createPageHeader(getBaseName(path) || "Files"),
      createBreadcrumbs(path),
      h("div", { class: "card" }, reason),
    );
  }
}
