"""Memory, threads, SIMD types, random numbers and sorting. Nothing here knows about trees."""
