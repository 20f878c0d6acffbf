"""One module a benchmark. Each prints a table from `main(options)`."""
