# Counts words with the shell. Try it: mapmill run job.yaml
name: word count
input: sample.txt
mapper: mapper.sh
reducer: reducer.sh
