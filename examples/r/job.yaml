# Counts words with R. Try it: mapmill run job.yaml
name: word count
input: sample.txt
mapper: mapper.R
reducer: reducer.R
