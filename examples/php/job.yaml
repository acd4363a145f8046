# Counts words with PHP. Try it: mapmill run job.yaml
name: word count
input: sample.txt
mapper: mapper.php
reducer: reducer.php
