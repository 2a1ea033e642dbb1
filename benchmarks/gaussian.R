# bnlearn's side of gaussian.py, which runs this as one of:
#   Rscript gaussian.R export CASES.csv        writes bnlearn's gaussian.test
#   Rscript gaussian.R score CASES.csv GRAPHS  prints the BGe score of each line, such as [A][B|A]
#   Rscript gaussian.R hc|tabu CASES.csv       prints the search's CPU seconds, and then its edges
suppressMessages(library(bnlearn))
arguments <- commandArgs(trailingOnly = TRUE)
if (arguments[1] == "export") {
  write.csv(gaussian.test, arguments[2], row.names = FALSE)
  quit()
}
cases <- read.csv(arguments[2], colClasses = "numeric")
if (arguments[1] == "score") {
  for (line in readLines(arguments[3])) {
    cat(sprintf("%.12f\n", score(model2network(line), cases, type = "bge")))
  }
} else {
  times <- system.time(graph <- get(arguments[1])(cases, score = "bge"))
  writeLines(c(times[["user.self"]] + times[["sys.self"]], paste(arcs(graph)[, 1], arcs(graph)[, 2])))
}
