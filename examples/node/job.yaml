# Counts words with Node.js. Try it: mapmill run job.yaml
name: word count
input: sample.txt
mapper: mapper.js
reducer: reducer.js
