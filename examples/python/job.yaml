# Counts words with Python. Try it: mapmill run job.yaml
name: word count
input: sample.txt
mapper: mapper.py
reducer: reducer.py
