# Sums each word's counts. Lines arrive sorted, so equal words are adjacent.
input <- file("stdin", open = "r")
show <- function(totals) writeLines(sprintf("%s\t%.0f", names(totals), totals))

# The last word of a batch may go on in the next.
pending <- numeric(0)
while (length(lines <- readLines(input, n = 10000)) > 0) {
  words <- c(names(pending), sub("\t.*", "", lines))
  counts <- c(pending, as.numeric(sub(".*\t", "", lines)))
  totals <- tapply(counts, factor(words, unique(words)), sum)
  show(head(totals, -1))
  pending <- tail(totals, 1)
}
show(pending)
