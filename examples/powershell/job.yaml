# Counts words with PowerShell. Try it: mapmill run job.yaml
name: word count
input: sample.txt
mapper: Mapper.ps1
reducer: Reducer.ps1
