/* A perf.data has the vdso's build id, but not its code. This finds that very build. */
#pragma once

#include "base/pool.h"

/* Looks in perf's cache, in one that `perf archive` made and that was unpacked beside `path`, and
 * at this machine's own vdso. The image is from `pool`, and is empty if none has `build_id`. */
struct bytes perf_vdso_find(struct bytes build_id, const char *path, struct pool *pool);
