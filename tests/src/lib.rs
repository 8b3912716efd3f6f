//! Greenroom's tests on real databases and binaries, its benchmarks and its fault run.
