# One search by bnlearn under BDeu(1). search.py runs this as:
#   Rscript peers.R hc|tabu CASES.csv SECONDS
# and reads one line of JSON. A call that takes more than SECONDS is not repeated.
arguments <- commandArgs(trailingOnly = TRUE)
seconds <- function(work) system.time(work)[["elapsed"]]
if (!nzchar(system.file(package = "bnlearn"))) quit(status = 3)

cases <- read.csv(arguments[2], colClasses = "factor")
loading <- seconds(library(bnlearn))
search <- get(arguments[1])
first <- seconds(graph <- search(cases, score = "bde", iss = 1))
later <- first
if (first < as.numeric(arguments[3])) later <- seconds(search(cases, score = "bde", iss = 1))

memory <- "NaN"
if (file.exists("/proc/self/status")) {
  peak <- grep("^VmHWM", readLines("/proc/self/status"), value = TRUE)
  memory <- as.numeric(gsub("\\D", "", peak)) / 1024
}
edges <- paste(sprintf('["%s", "%s"]', arcs(graph)[, "from"], arcs(graph)[, "to"]), collapse = ", ")
cat(sprintf(
  '{"first": %f, "later": %f, "memory": %s, "edges": [%s]}\n', loading + first, later, memory, edges
))
