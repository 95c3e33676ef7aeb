/* A linker script in place of an archive, so that -lprofiler takes effect with no call to it.
 * Keep libcrossprof-cpu.a beside it. */
EXTERN(ProfilerStart)
INPUT(libcrossprof-cpu.a)
