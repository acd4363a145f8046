// Runs a console-style script on Node.js, for the peers: node console.cjs SCRIPT map|reduce
const fs = require("fs");
const [script, role] = process.argv.slice(2);
const { map, reduce } = new Function(`${fs.readFileSync(script)}; return { map, reduce };`)();

let written = "";
const flush = () => {
  const data = Buffer.from(written, "latin1");
  for (let at = 0; at < data.length; ) at += fs.writeSync(1, data, at);
  written = "";
};
const context = { write: (key, value) => (written += `${key}\t${value}\n`).length > 65536 && flush() };

const buffer = Buffer.alloc(65536);
let lines = [""];
let position = 0;
function nextLine() {
  while (position === lines.length - 1) {
    const count = fs.readSync(0, buffer);
    if (!count) return lines.splice(position, 1, "")[0] || undefined;
    lines = (lines[position] + buffer.latin1Slice(0, count)).split("\n");
    position = 0;
  }
  return lines[position++];
}

let line = nextLine();
for (; role === "map" && line !== undefined; line = nextLine()) map(0, line, context);
while (line !== undefined) {
  const prefix = line.slice(0, line.indexOf("\t") + 1);
  const hasNext = () => line !== undefined && line.startsWith(prefix);
  const next = () => {
    const value = line.slice(prefix.length);
    line = nextLine();
    return value;
  };
  reduce(prefix.slice(0, -1), { hasNext, next }, context);
}
flush();
