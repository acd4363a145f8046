// The JavaScript half of v8.py: passes records to the user's `map` or `reduce`, and buffers their output.
(function () {
  "use strict";
  const READ = 0, WRITE = 1, LOG = 2;
  const TAB = 9, NEWLINE = 10, ZERO = 48;
  const BUFFER_UNITS = (__memory.byteLength - 8) / 4;
  const header = new Int32Array(__memory, 0, 2);
  const input = new Uint16Array(__memory, 8, BUFFER_UNITS);
  const output = new Uint16Array(__memory, 8 + 2 * BUFFER_UNITS, BUFFER_UNITS);
  const callHost = __serve;
  const [mode, ...argv] = __arguments.split("\0");
  const variables = Object.fromEntries(__variables.split("\0").map((pair) => pair.split(/=(.*)/s, 2)));

  // Output

  let outputLength = 0;

  function flushOutput(request) {
    header[0] = request;
    header[1] = outputLength;
    callHost();
    outputLength = 0;
  }

  function writeText(text) {
    const length = text.length;
    if (outputLength + length + 1 >= BUFFER_UNITS) return writeChunked(text, WRITE);
    for (let i = 0, index = outputLength; i < length; i++) output[index++] = text.charCodeAt(i);
    outputLength += length;
  }

  function writeChunked(text, request) {
    flushOutput(WRITE);
    for (let i = 0; i < text.length; i++) {
      const unit = text.charCodeAt(i);
      output[outputLength++] = unit;
      // Never flush between the halves of a surrogate pair.
      if (outputLength >= BUFFER_UNITS - 2 && ((unit & 0xfc00) !== 0xd800 || outputLength === BUFFER_UNITS))
        flushOutput(request);
    }
  }

  function writeValue(value) {
    if (typeof value === "string") writeText(value);
    else if (
      typeof value === "number" && (value | 0) === value && value >= 0 && value < 10 &&
      outputLength + 2 < BUFFER_UNITS
    )
      output[outputLength++] = ZERO + value;
    else writeText(String(value));
  }

  function log(text) {
    writeChunked(text, LOG);
    flushOutput(LOG);
  }

  // Counters are summed here, and reported between blocks of input.
  const counters = new Map();

  function reportCounters() {
    let lines = "";
    for (const [name, amount] of counters) lines += `reporter:counter:${name},${amount}\n`;
    counters.clear();
    if (lines) log(lines);
  }

  const context = {
    // As in Hadoop, a null key or value is left out, and so is the tab.
    write(key, value) {
      if (key != null) {
        writeValue(key);
        if (value != null) output[outputLength++] = TAB;
      }
      if (value != null) writeValue(value);
      if (outputLength + 1 >= BUFFER_UNITS) flushOutput(WRITE);
      output[outputLength++] = NEWLINE;
    },
    getCounter(group, name) {
      const counter = `${group},${name}`;
      return { increment: (amount = 1) => void counters.set(counter, (counters.get(counter) ?? 0) + amount) };
    },
    setStatus: (text) => log(`reporter:status:${text}\n`),
  };

  // Input

  let text = ""; // Whole lines.
  let position = 0;
  let partialLine = "";

  function readInput() {
    header[0] = READ;
    callHost();
    return header[1];
  }

  function readNextBlock() {
    reportCounters();
    for (;;) {
      const count = readInput();
      if (count === 0 && !partialLine) return false;
      const end = count === 0 ? 0 : input.lastIndexOf(NEWLINE, count - 1) + 1;
      if (count > 0 && end === 0) {
        partialLine += decode(0, count);
        continue;
      }
      text = partialLine + (count === 0 ? "\n" : decode(0, end));
      partialLine = decode(end, count);
      position = 0;
      return true;
    }
  }

  function decode(start, end) {
    let result = "";
    for (let index = start; index < end; index += 8192)
      result += String.fromCharCode.apply(null, input.subarray(index, Math.min(end, index + 8192)));
    return result;
  }

  // Each line is `offset<TAB>record`. A line that starts with the tab continues the previous record.
  function mapRecords(map) {
    let offset = -1, record = "";
    while (readNextBlock()) {
      const block = text;
      for (let index = 0; index < block.length; ) {
        const start = index, end = block.indexOf("\n", index);
        let number = 0, unit;
        while ((unit = block.charCodeAt(index++) - ZERO) >= 0 && unit <= 9) number = 10 * number + unit;
        if (unit !== TAB - ZERO) throw new RangeError("a line of input does not start with its offset");
        if (index === start + 1) record += "\n" + block.slice(index, end);
        else {
          if (offset >= 0) map(offset, record, context);
          offset = number;
          record = block.slice(index, end);
        }
        index = end + 1;
      }
    }
    if (offset >= 0) map(offset, record, context);
  }

  function mapPairs(map) {
    while (readNextBlock())
      for (const line of text.slice(0, -1).split("\n")) {
        const tab = line.indexOf("\t");
        map(tab < 0 ? line : line.slice(0, tab), tab < 0 ? "" : line.slice(tab + 1), context);
      }
  }

  function mapWholeFile(map) {
    let content = "";
    for (let count; (count = readInput()); ) content += decode(0, count);
    map(0, content, context);
  }

  const mapAll = { key_value: mapPairs, whole_file: mapWholeFile }[variables.MAPMILL_INPUT_FORMAT] ?? mapRecords;

  // Each line is `key<TAB>value`, and equal keys are adjacent.
  let key = "";
  let hasPendingValue = false; // The line index `position` is known to have this key.

  const values = {
    hasNext() {
      if (hasPendingValue) return true;
      if (position === text.length && !readNextBlock()) return false;
      const block = text, length = key.length, index = position;
      for (let i = 0; i < length; i++) if (block.charCodeAt(index + i) !== key.charCodeAt(i)) return false;
      const nextUnit = block.charCodeAt(index + length);
      return (hasPendingValue = nextUnit === TAB || nextUnit === NEWLINE);
    },
    next() {
      if (!hasPendingValue && !values.hasNext()) throw new RangeError("values.next() was called with no value left");
      const block = text, keyEnd = position + key.length;
      // Most values are short, and a call to indexOf costs more than looking at a few characters.
      let end = keyEnd;
      while (end < keyEnd + 8 && block.charCodeAt(end) !== NEWLINE) end++;
      if (end === keyEnd + 8) end = block.indexOf("\n", end);
      position = end + 1;
      hasPendingValue = false;
      return block.slice(keyEnd + 1, end);
    },
    *[Symbol.iterator]() {
      while (values.hasNext()) yield values.next();
    },
  };

  function reduceAll(reduce) {
    while (position < text.length || readNextBlock()) {
      let end = position;
      for (let unit; (unit = text.charCodeAt(end)) !== TAB && unit !== NEWLINE; ) end++;
      key = text.slice(position, end);
      reduce(key, values, context);
      while (values.hasNext()) values.next();
    }
  }

  // The script's globals

  const logItems = (...items) =>
    log(items.map((item) => (item?.constructor === Object ? JSON.stringify(item) : String(item))).join(" ") + "\n");
  globalThis.console = { log: logItems, info: logItems, warn: logItems, error: logItems, debug: logItems };
  globalThis.process = { argv: ["mapmill", ...argv], env: variables };
  globalThis.require = (name) => {
    throw new ReferenceError(`require("${name}") is not available to a map(key, value, context) script`);
  };
  globalThis.module = { exports: (globalThis.exports = {}) };

  globalThis.__run = function () {
    const functions = {
      map: typeof map === "function" ? map : globalThis.module.exports.map,
      reduce: typeof reduce === "function" ? reduce : globalThis.module.exports.reduce,
    };
    if (mode === "inspect") for (const name in functions) context.write(name, functions[name]?.constructor.name);
    else if (mode === "map") mapAll(functions.map);
    else reduceAll(functions.reduce);
    reportCounters();
    flushOutput(WRITE);
  };
})();
