# Counts words with Ruby. Try it: mapmill run job.yaml
name: word count
input: sample.txt
mapper: mapper.rb
reducer: reducer.rb
