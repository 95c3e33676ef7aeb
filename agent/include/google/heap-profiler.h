/* The older name of this header. */
#include "../gperftools/heap-profiler.h"
