# Writes each word of the input with a count of 1.
input <- file("stdin", open = "r")
while (length(lines <- readLines(input, n = 10000)) > 0) {
  words <- tolower(unlist(strsplit(lines, "[^A-Za-z]+", useBytes = TRUE)))
  writeLines(sprintf("%s\t1", words[nzchar(words)]))
}
