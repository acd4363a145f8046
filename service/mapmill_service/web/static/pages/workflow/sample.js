/** A first workflow, which needs no file. */
export const SAMPLE = {
  kind: "workflow",
  name: "Sample workflow",
  description:
    "Counts the words of a sentence, then ranks them in one branch and counts the kinds in another.",
  steps: {
    text: { kind: "shell", command: "echo the river turns the wheel and the wheel turns the stone" },
    count: {
      input: [`\${text.output}`],
      mapper: "awk '{ for (i = 1; i <= NF; i++) print $i }'",
      reducer: `awk '{ n[$1]++ } END { for (word in n) print word "\\t" n[word] }'`,
    },
    kinds: { kind: "shell", input: [`\${count.output}`], command: "wc -l", keep: true },
    rank: { kind: "shell", input: [`\${count.output}`], command: "sort -k2nr" },
  },
};
