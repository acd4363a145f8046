// The user's variables, which are the worker's globals.

import { recordScript } from "./functions.js";

/** @typedef {(code: string) => any} ScopedEval Evaluates in a script's own scope. */

// biome-ignore lint/security/noGlobalEval: evaluating what the user types is the console's purpose.
const evaluateGlobally = eval;
const IDENTIFIER = /[\p{ID_Start}_$][\p{ID_Continue}$]*/gu;

export class Scope {
  /** @param {Record<string, unknown>} library */
  constructor(library) {
    makeAccessorsAssignable();
    Object.assign(globalThis, library);
    this.builtIns = getGlobals();
  }

  /** @param {string} script @returns {unknown} The value of its last statement. */
  evaluate(script) {
    /** @type {(() => void)[]} */
    let finalizers = [];
    recordScript(script);
    // `let`, `const` and `class` bindings end with the eval, so the script first passes out an evaluator for its scope.
    Reflect.set(globalThis, "__enter", (/** @type {ScopedEval} */ evaluateInScope) => {
      Reflect.deleteProperty(globalThis, "__enter");
      const declared = [...new Set(script.match(IDENTIFIER))].filter((name) =>
        isUninitialized(name, evaluateInScope),
      );
      finalizers = declared.map((name) => makeGlobal(name, evaluateInScope));
    });
    try {
      return evaluateGlobally(`__enter((__code) => eval(__code));${script}`);
    } finally {
      Reflect.deleteProperty(globalThis, "__enter");
      for (const finalize of finalizers) finalize();
    }
  }

  /** The globals that the user has defined or replaced. */
  getVariables() {
    const isBuiltIn = (/** @type {[string, unknown]} */ [name, value]) =>
      this.builtIns.has(name) && Object.is(this.builtIns.get(name), value);
    return new Map([...getGlobals()].filter((entry) => !isBuiltIn(entry)));
  }
}

/** @returns {Map<string, unknown>} */
function getGlobals() {
  const names = Object.entries(Object.getOwnPropertyDescriptors(globalThis))
    .filter(([, { get, enumerable }]) => enumerable || !get)
    .map(([name]) => name);
  return new Map(names.map((name) => [name, Reflect.get(globalThis, name)]));
}

/** A worker ignores an assignment to `location`, `navigator`, `fonts` and the like. Make it define a variable. */
function makeAccessorsAssignable() {
  for (let object = globalThis; object !== Object.prototype; object = Object.getPrototypeOf(object)) {
    for (const [name, { get }] of Object.entries(Object.getOwnPropertyDescriptors(object))) {
      if (!get) continue;
      const set = (/** @type {unknown} */ value) =>
        Reflect.defineProperty(globalThis, name, { value, writable: true, enumerable: true });
      Reflect.defineProperty(globalThis, name, { get, set, configurable: true, enumerable: false });
    }
  }
}

/** `typeof` throws only for a name whose declaration has not been reached. @param {string} name @param {ScopedEval} evaluateInScope */
function isUninitialized(name, evaluateInScope) {
  try {
    evaluateInScope(`typeof ${name}`);
    return false;
  } catch (error) {
    return error instanceof ReferenceError;
  }
}

/** Returns a function that undoes this if the script ended before the declaration. @param {string} name @param {ScopedEval} evaluateInScope */
function makeGlobal(name, evaluateInScope) {
  const previousDescriptor = Reflect.getOwnPropertyDescriptor(globalThis, name);
  const accessors = evaluateInScope(`({get: () => ${name}, set: (__value) => { ${name} = __value; }})`);
  Reflect.defineProperty(globalThis, name, { ...accessors, configurable: true, enumerable: true });
  return () => {
    if (!isUninitialized(name, evaluateInScope)) return;
    if (previousDescriptor) Reflect.defineProperty(globalThis, name, previousDescriptor);
    else Reflect.deleteProperty(globalThis, name);
  };
}
