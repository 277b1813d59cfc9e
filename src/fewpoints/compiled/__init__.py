"""What the compiled kernels stand on: caching, SIMD lanes and elementary functions."""
