from benchmarks.page import write

write()
