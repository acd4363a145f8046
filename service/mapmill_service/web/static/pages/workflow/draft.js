// A workflow's steps while they are edited. Dependencies are derived as the service derives them.

import { ProblemError } from "../../lib/api.js";
import { findAncestors } from "./layout.js";

/** @import { Spec } from "../../lib/api.js" */
/**
 * An insertion point for a new step. With `beside`, the existing steps keep their dependencies.
 * @typedef {{after: string[], before: string[], beside?: boolean}} Slot
 */

const REFERENCE = /(?<!\$)\$\{([\w-]+)\./g;
const OUTPUT_REFERENCE = /(?<!\$)\$\{([\w-]+)\.output\}/g;
const NAME = /^[A-Za-z0-9_-]{1,100}$/;

/** @param {Spec} step @returns {string[]} */
export function getAfter(step) {
  return [step.after ?? []].flat();
}

/** The text to search for references. A nested workflow's steps refer to each other, so they are omitted. @param {Spec} step */
function serializeStep(step) {
  return JSON.stringify(step.kind === "workflow" ? { ...step, steps: undefined } : step);
}

/** The steps whose results it uses. @param {Spec} step */
export function listReferencedSteps(step) {
  return [...serializeStep(step).matchAll(REFERENCE)].map((match) => match[1]);
}

/** @param {Spec} step @param {string[]} names @returns {Spec} */
export function withAfter(step, names) {
  const { after: _, ...rest } = step;
  return names.length ? { ...rest, after: [...new Set(names)] } : rest;
}

/** @param {string} name */
export function formatOutputReference(name) {
  return `\${${name}.output}`;
}

/** The steps whose outputs it reads. @param {Spec} step */
function listReadSteps(step) {
  return [...serializeStep(step).matchAll(OUTPUT_REFERENCE)].map((match) => match[1]);
}

/** Whether it has an output when the workflow succeeds. @param {Spec} step */
function hasOutput(step) {
  return step.when !== "failed" && !["mkdir", "delete"].includes(step.kind);
}

/** A step for `failed` or `always` that names no other comes after all the ordinary ones. @param {Spec} step */
function isImplicitHandler(step) {
  return ["failed", "always"].includes(step.when) && !getAfter(step).length;
}

/** Immutable: every change returns a new draft, so that it can be rejected or undone. */
export class WorkflowDraft {
  /** @param {Iterable<[string, Spec]>} steps */
  constructor(steps) {
    this.steps = new Map(steps);
    /** What each step waits for. */
    this.dependencies = new Map(
      [...this.steps].map(([name, step]) => [
        name,
        [...getAfter(step), ...listReferencedSteps(step)].filter((other) => this.steps.has(other)),
      ]),
    );
    const ancestors = findAncestors(this.dependencies);
    const handlers = [...this.steps.keys()].filter((name) => isImplicitHandler(this.getStep(name)));
    const ordinary = [...ancestors].filter(
      ([name, stepAncestors]) => !handlers.some((other) => other === name || stepAncestors.has(other)),
    );
    const predecessorNames = new Set(ordinary.flatMap(([name]) => this.dependencies.get(name) ?? []));
    /** The ordinary steps that no other waits for. */
    this.leafSteps = ordinary.map(([name]) => name).filter((name) => !predecessorNames.has(name));
    for (const name of handlers) this.dependencies.get(name)?.push(...this.leafSteps);
  }

  /** @param {string} name */
  getStep(name) {
    return this.steps.get(name) ?? {};
  }

  /** @param {string} baseName */
  findUnusedName(baseName) {
    let name = baseName;
    for (let number = 2; this.steps.has(name); number++) name = `${baseName}-${number}`;
    return name;
  }

  /** The steps that `name` could be made to wait for. @param {string} name */
  listPossiblePredecessors(name) {
    const explicitDependencies = new Map(
      [...this.dependencies].map(([stepName, predecessors]) => [
        stepName,
        isImplicitHandler(this.getStep(stepName)) ? [] : predecessors,
      ]),
    );
    const ancestors = findAncestors(explicitDependencies);
    return [...this.steps.keys()].filter((other) => other !== name && !ancestors.get(other)?.has(name));
  }

  /** The steps in `names`, each replaced by the nearest steps before it if it has no output. @param {string[]} names */
  findDataSources(names) {
    const visited = new Set(names);
    // Iterating over a set also visits the members that are added meanwhile.
    for (const name of visited)
      if (!hasOutput(this.getStep(name)))
        for (const before of this.dependencies.get(name) ?? []) visited.add(before);
    const candidates = [...visited].filter((name) => this.steps.has(name) && hasOutput(this.getStep(name)));
    const ancestors = findAncestors(this.dependencies);
    return candidates.filter((name) => !candidates.some((other) => ancestors.get(other)?.has(name)));
  }

  /** @param {string} name @param {Spec} step @param {Slot} slot */
  insert(name, step, { after, before, beside }) {
    const changed = this.#mapSteps((other, stepName) => {
      if (!before.includes(stepName) || isImplicitHandler(other)) return other;
      return withAfter(other, [...getAfter(other).filter((other) => beside || !after.includes(other)), name]);
    });
    // A step after one that runs on failure also waits for the steps that must succeed.
    const predecessors = new Set(after);
    for (const other of predecessors)
      if (this.getStep(other).when === "failed")
        for (const stepName of this.dependencies.get(other) ?? []) predecessors.add(stepName);
    return new WorkflowDraft([...changed, [name, withAfter(step, [...predecessors])]]);
  }

  /**
   * Updates the steps after an inserted one, once its fields are known. They read it instead of the step that it reads.
   * If it runs only on failure, they wait for their former predecessors too.
   * @param {string} name @param {Slot} slot
   */
  connectInserted(name, { after, before, beside }) {
    if (beside) return this;
    const inserted = this.getStep(name);
    const readSteps = hasOutput(inserted) ? listReadSteps(inserted) : [];
    const replacedSteps = this.findDataSources(after).filter((source) => readSteps.includes(source));
    const changed = this.#mapSteps((step, stepName) => {
      if (!before.includes(stepName) || !getAfter(step).includes(name)) return step;
      if (inserted.when === "failed") return withAfter(step, [...after, ...getAfter(step)]);
      // A `delete` cleans up the earlier output, and must not get the new result instead.
      if (step.kind === "delete") return step;
      const text = serializeStep(step).replace(OUTPUT_REFERENCE, (reference, source) =>
        replacedSteps.includes(source) ? formatOutputReference(name) : reference,
      );
      return { ...step, ...JSON.parse(text) };
    });
    return new WorkflowDraft(changed);
  }

  /** Replaces the step `oldName`, and updates the references to it. @param {string} oldName @param {string} name @param {Spec} step */
  replace(oldName, name, step) {
    if (!NAME.test(name))
      throw new ProblemError("A step's name holds only letters, digits, _ and -. Change it.");
    if (name !== oldName && this.steps.has(name))
      throw new ProblemError(`Another step is named ${name}. Choose another name.`);
    const reader = [...this.steps].find(
      ([, other]) => other.when !== "failed" && listReadSteps(other).includes(oldName),
    );
    if (reader && step.when === "failed" && this.getStep(oldName).when !== "failed")
      throw new ProblemError(
        `${reader[0]} reads this step's output, so it would be skipped on success. Change its input first.`,
      );
    const renameReferences = (/** @type {Spec} */ other) => {
      const renamed = serializeStep(other).replace(REFERENCE, (reference, referencedName) =>
        referencedName === oldName ? `\${${name}.` : reference,
      );
      return withAfter(
        { ...other, ...JSON.parse(renamed) },
        getAfter(other).map((stepName) => (stepName === oldName ? name : stepName)),
      );
    };
    const workflow = new WorkflowDraft(
      [...this.steps].map(([stepName, other]) =>
        stepName === oldName ? [name, renameReferences(step)] : [stepName, renameReferences(other)],
      ),
    );
    const ancestors = findAncestors(new Map(workflow.dependencies).set(name, []));
    const circular = workflow.dependencies
      .get(name)
      ?.find((other) => other === name || ancestors.get(other)?.has(name));
    if (circular)
      throw new ProblemError(`${name} and ${circular} would wait for each other. Remove the reference.`);
    return workflow;
  }

  /** Steps that depended on `name` depend on its predecessors instead. @param {string} name */
  remove(name) {
    const predecessors = this.dependencies.get(name) ?? [];
    const changed = this.#mapSteps((step, stepName) =>
      this.dependencies.get(stepName)?.includes(name) && !isImplicitHandler(step)
        ? withAfter(step, [...getAfter(step).filter((other) => other !== name), ...predecessors])
        : step,
    );
    return new WorkflowDraft(changed.filter(([stepName]) => stepName !== name));
  }

  /** @param {(step: Spec, name: string) => Spec} change @returns {[string, Spec][]} */
  #mapSteps(change) {
    return [...this.steps].map(([name, step]) => [name, change(step, name)]);
  }
}
