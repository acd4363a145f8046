// Writes each word of the input with a count of 1.
const lines = require("readline").createInterface({ input: process.stdin });

lines.on("line", (line) => {
  const words = line.toLowerCase().match(/[a-z]+/g) ?? [];
  process.stdout.write(words.map((word) => `${word}\t1\n`).join(""));
});
