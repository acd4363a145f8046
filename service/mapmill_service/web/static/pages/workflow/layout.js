// Computes the positions of a graph's steps and edges, from top to bottom.

/** @typedef {Map<string, string[]>} Dependencies What each step waits for. */
/** @typedef {{x: number, y: number, width: number, height: number, above: Box[]}} Box `x` is its middle. */
/** @typedef {{from: string, to: string, boxes: Box[]}} Edge Between its ends, it has a box in each row that it passes. */

// No step can have these names.
export const START = "the start";
export const END = "the end";

const STEP = { width: 216, height: 58 };
const TERMINAL = { width: 80, height: 30 };
const DUMMY_NODE = { width: 0, height: STEP.height };
const GAP = { across: 56, down: 64 };

/** The ancestors of each step, in topological order. A cycle, which a file can contain, is broken at its back edge. @param {Dependencies} dependencies */
export function findAncestors(dependencies) {
  /** @type {Map<string, Set<string>>} */
  const ancestorsByStep = new Map();
  const visited = new Set();

  /** @param {string} name */
  function visit(name) {
    if (visited.has(name)) return;
    visited.add(name);
    const ancestors = new Set();
    for (const predecessor of dependencies.get(name) ?? []) {
      visit(predecessor);
      if (ancestorsByStep.has(predecessor) && !ancestors.has(predecessor))
        for (const ancestor of [predecessor, ...(ancestorsByStep.get(predecessor) ?? [])])
          ancestors.add(ancestor);
    }
    ancestorsByStep.set(name, ancestors);
  }

  for (const name of dependencies.keys()) visit(name);
  return ancestorsByStep;
}

/** The transitive reduction of `dependencies`, with START and END added. @param {Dependencies} dependencies @returns {Dependencies} */
function reduceDependencies(dependencies) {
  const ancestors = findAncestors(dependencies);
  /** @type {Dependencies} */
  const reduced = new Map([[START, []]]);
  for (const [name, stepAncestors] of ancestors) {
    const predecessors = [...new Set(dependencies.get(name))].filter((ancestor) =>
      stepAncestors.has(ancestor),
    );
    const nearest = predecessors.filter(
      (ancestor) => !predecessors.some((other) => ancestors.get(other)?.has(ancestor)),
    );
    reduced.set(name, nearest.length ? nearest : [START]);
  }
  const predecessorNames = new Set([...reduced.values()].flat());
  return reduced.set(
    END,
    [...reduced.keys()].filter((name) => !predecessorNames.has(name)),
  );
}

/** Centers each box under its predecessors, as far as its neighbors allow. @param {Box[]} row */
function positionRow(row) {
  const getMean = (/** @type {number[]} */ values) =>
    values.reduce((sum, x) => sum + x, 0) / (values.length || 1);
  for (const box of row) box.x = getMean(box.above.map(({ x }) => x));
  const middle = getMean(row.map(({ x }) => x));
  let rightEdge = -Infinity;
  for (const box of row.sort((left, right) => left.x - right.x)) {
    box.x = Math.max(box.x, rightEdge + box.width / 2);
    rightEdge = box.x + box.width / 2 + GAP.across;
  }
  const offset = getMean(row.map(({ x }) => x)) - middle;
  for (const box of row) box.x -= offset;
}

/** @param {Dependencies} dependencies */
export function computeLayout(dependencies) {
  /** @type {Box[][]} */
  const rows = [];
  /** @type {Map<string, Box & {row: number}>} */
  const boxes = new Map();
  /** @type {Edge[]} */
  const edges = [];

  /** @param {number} row @param {typeof STEP} size @param {Box[]} above */
  function addBox(row, size, above) {
    const box = { ...size, x: 0, y: 0, row, above };
    rows[row] ??= [];
    rows[row].push(box);
    return box;
  }

  for (const [to, sources] of reduceDependencies(dependencies)) {
    const row = Math.max(-1, ...sources.map((from) => boxes.get(from)?.row ?? 0)) + 1;
    const target = addBox(row, to === START || to === END ? TERMINAL : STEP, []);
    boxes.set(to, target);
    for (const from of sources) {
      let box = boxes.get(from) ?? target;
      const edgeBoxes = [box];
      while (box.row + 1 < row) {
        box = addBox(box.row + 1, DUMMY_NODE, [box]);
        edgeBoxes.push(box);
      }
      target.above.push(box);
      edges.push({ from, to, boxes: [...edgeBoxes, target] });
    }
  }

  let [left, right, top] = [0, 0, 0];
  for (const row of rows) {
    positionRow(row);
    for (const box of row) {
      box.y = top;
      [left, right] = [Math.min(left, box.x - box.width / 2), Math.max(right, box.x + box.width / 2)];
    }
    top += row[0].height + GAP.down;
  }
  for (const box of rows.flat()) box.x -= left;
  return { boxes, edges, width: right - left, height: top - GAP.down };
}
