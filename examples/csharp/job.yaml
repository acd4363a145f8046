# Counts words with C#. Try it: mapmill run job.yaml
name: word count
input: sample.txt
mapper: Mapper.cs
reducer: Reducer.cs
