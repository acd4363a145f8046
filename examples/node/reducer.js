// Sums each word's counts. Lines arrive sorted, so equal words are adjacent.
const lines = require("readline").createInterface({ input: process.stdin });
let current = null;
let total = 0;

function finishWord() {
  if (current !== null) console.log(`${current}\t${total}`);
}

lines.on("line", (line) => {
  const [word, count] = line.split("\t");
  if (word !== current) {
    finishWord();
    current = word;
    total = 0;
  }
  total += Number(count);
});
lines.on("close", finishWord);
