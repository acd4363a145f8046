# Counts words with JavaScript; the one file is the reducer too. Try it: mapmill run job.yaml
name: word count
input: sample.txt
mapper: wordcount.js
