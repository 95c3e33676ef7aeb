/* Both profilers, under gperftools' name for them. The allocator stays libc's. */
INPUT(libheapprofiler.a libprofiler.a)
