/* The flags of the two pprofs that do not apply here, each with the reason. */
#pragma once

#include "base/error.h"

struct foreign_flag {
	const char *name;
	const char *value; /* Null if it takes none. */
	const char *reason;
	bool is_harmless; /* Ignoring it still gives the report that was asked for. */
};

extern const struct foreign_flag foreign_flags[];
extern const size_t foreign_flag_count;

/* A harmless one gets a notice, and any other fails. */
bool foreign_flag_explain(const struct foreign_flag *flag, struct notices *notices,
			  struct error *err);
