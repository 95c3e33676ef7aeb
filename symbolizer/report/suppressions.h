/* A file of leaks to leave out, in LeakSanitizer's format. A zeroed one matches nothing. */
#pragma once

#include "base/error.h"

struct suppressions {
	VECTOR(char *) globs;
};

bool suppressions_read(struct suppressions *suppressions, const char *path, struct error *err);

/* `text` is a function, a source file or a module, or null. */
bool suppressions_match(const struct suppressions *suppressions, const char *text);

void suppressions_deinit(struct suppressions *suppressions);
