/* The calls that DWARF lists for a function. gcc and clang list them for optimized code only. */
#pragma once

#include "dwarf/debug_info.h"

struct call_site {
	/* With no Thumb bit. It is the address after the call or jump, unless `is_at_jump`. */
	uint64_t address;
	bool is_tail, is_at_jump;
	/* Its name is null for an indirect call. Its start is 0 unless the DIE that the call refers
	 * to has the code, which is never so for a function of another unit. */
	struct source_frame callee;
};

struct call_sites {
	uint64_t entry; /* Where the function's first range starts. */
	/* DWARF says so. clang says so even if it leaves out a jump that it cannot describe. */
	bool has_all_tail_calls;
	VECTOR(struct call_site) list; /* By address, with those of inlined code. */
};

/* Lists the calls of the function that holds `vaddr`, and returns false if DWARF knows of none
 * there. `sharer` is 0, or an index from sharers_at(). The caller releases the list, whose strings
 * last as `info` does. Answers are cached, but a new one waits for a worker process. */
bool call_sites_of(struct debug_info *info, uint64_t vaddr, size_t sharer,
		   struct call_sites *sites);

/* The same for the function called `symbol`, which lld has folded into the one at `vaddr`. Returns
 * false unless its calls can be paired with those of that function. */
bool call_sites_of_twin(struct debug_info *info, uint64_t vaddr, const char *symbol,
			struct call_sites *sites);

/* The call, or the tail call, whose instruction ends at `address`. Null if none is listed. */
const struct call_site *call_sites_before(const struct call_sites *sites, const struct arch *arch,
					  uint64_t address);
