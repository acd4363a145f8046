# Counts words with Perl. Try it: mapmill run job.yaml
name: word count
input: sample.txt
mapper: mapper.pl
reducer: reducer.pl
