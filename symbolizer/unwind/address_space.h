/* Where one process has its code. */
#pragma once

#include "unwind/code.h"

/* A mapping, with what the unwinder needs to know about its code. */
struct region {
	uint64_t start;
	uint64_t bias;      /* A run-time address minus its link-time address. */
	struct code *code;  /* Null if no file was found for it. */
	struct bytes image; /* Its first bytes, if the profile carries them. */
	bool has_entry;     /* A process may begin at its module's entry point. */
	bool is_loader, is_vdso;
	bool is_vectors; /* ARM's page of kernel helpers. */
	uint32_t id;     /* Chosen by its owner, and different from every other region's. */
	/* The first region that maps the same code, which may be this one. Frames are translated to
	 * that region, so that processes with different load addresses share their stacks. */
	const struct region *first;
};

/* Returns null if `pc` is in no region. A region must last as long as the unwinder. */
typedef const struct region *region_finder(const void *arg, uint64_t pc);

enum rivalry {
	RIVAL_NONE,
	RIVAL_POSSIBLE, /* Not all of the process's modules are known. */
	RIVAL_FOUND,
};

/* Whether a module of the process other than `owner` exports a function called `name`. */
typedef enum rivalry rival_finder(const void *arg, const struct module *owner, const char *name);

struct address_space {
	region_finder *find;
	rival_finder *has_rival;
	const void *arg;
	/* Tells this process, with its present mappings, from any other. Whatever the unwinder
	 * caches by run-time address is valid under one version only. */
	uint64_t version;
};

/* No two processes may have the same `id`. `generation` must change whenever the process maps or
 * unmaps code. */
static inline void address_space_init(struct address_space *space, uint32_t id, uint32_t generation,
				      region_finder *find, rival_finder *has_rival, const void *arg)
{
	*space = (struct address_space){ find, has_rival, arg, (uint64_t)id << 32 | generation };
}
