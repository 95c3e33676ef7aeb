/* Says what a file is, when it is in no format that can be read. */
#pragma once

#include "base/error.h"

/* Both fill in `err`, and return false. */
bool foreign_refuse(const char *path, struct bytes contents, struct error *err);

/* `what` is a kind of profile that only pprof reads, such as "a thread profile". */
bool foreign_refuse_unsupported(const char *path, const char *what, struct error *err);
