# Counts words with F#. Try it: mapmill run job.yaml
name: word count
input: sample.txt
mapper: mapper.fsx
reducer: reducer.fsx
