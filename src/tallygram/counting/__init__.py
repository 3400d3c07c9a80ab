"""From tokens to count tables: chunks, sorted runs, partitions and resumable jobs."""
