/* The .eh_frame of the file that the agent is linked into. gcc links a static program with no
 * .eh_frame_hdr, so the agent's linker scripts mark where the section lies. */
#pragma once

#include "core/eh_frame.h"

/* Both are null in the preloaded libraries. */
extern const char crossprof_eh_frame[] __attribute__((weak, visibility("hidden")));
extern const char crossprof_eh_frame_end[] __attribute__((weak, visibility("hidden")));

/* The tables of a file with this .eh_frame_hdr. A file with none may be the agent's own. */
static inline struct eh_tables eh_tables_of(uintptr_t index, eh_read *read, const void *source)
{
	return (struct eh_tables){ read, source, index, (uintptr_t)crossprof_eh_frame,
				   (uintptr_t)crossprof_eh_frame_end };
}
