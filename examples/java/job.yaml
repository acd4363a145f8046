# Counts words with Java. Try it: mapmill run job.yaml
name: word count
input: sample.txt
mapper: Mapper.java
reducer: Reducer.java
