# Counts words with awk. Try it: mapmill run job.yaml
name: word count
input: sample.txt
mapper: mapper.awk
reducer: reducer.awk
