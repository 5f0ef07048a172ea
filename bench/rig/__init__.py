"""What the benchmarks of the data path share: servers on loopback, fresh files, and tables."""
