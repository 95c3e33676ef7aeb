/* Binds each of a profile's mappings to its module. A module's files are searched for only when
 * the first of its mappings is needed. */
#pragma once

#include "profile/profile.h"
#include "unwind/address_space.h"

/* What recorded a module first, which decides the advice on it. */
enum module_source {
	SOURCE_PROCESS,  /* A profiler inside the process, or one that is not known. */
	SOURCE_RECORDER, /* crossprof-agent, from outside. */
	SOURCE_PERF,
	SOURCE_CORE,
};

/* One build of one program or library, however often it was mapped. */
struct bound_module {
	uint32_t index;   /* In the binder's `modules`. */
	const char *path; /* On the board. */
	bool is_program;
	bool is_region; /* It is code with no file, such as the vdso. */
	/* Only processes with a mount namespace of their own have mapped it. */
	bool is_in_container;
	enum module_source source;
	uint32_t recording;   /* The first that has it. */
	unsigned build;       /* How many other builds of it the earlier recordings have. */
	const char *build_id; /* See builds_identify(). */
	/* In a base, the path of the module that it is another build of. Otherwise its own. */
	const char *counterpart;
	/* The first module of this build, which may be itself. Their functions are the same. */
	const struct bound_module *original;
	uint64_t inode;
	struct evidence evidence;
	struct module *module;
	const struct module_files *files; /* The module's. */
	struct code code;
};

struct bound_mapping {
	struct region region; /* Its id is the mapping's index. */
	struct bound_module *module;
};

struct binder {
	struct profile *profile;
	struct search *search;
	struct notices *notices;
	VECTOR(struct bound_module *) modules;
	VECTOR(struct bound_mapping *) mappings; /* By index. Null if not bound yet. */
	struct map first_regions;
	struct map known_files; /* From all that a mapping says of its file to its module. */
};

/* All three must outlive the binder. */
void binder_init(struct binder *binder, struct profile *profile, struct search *search,
		 struct notices *notices);
void binder_deinit(struct binder *binder);

/* What identifies the file of one of the profile's mappings. */
struct evidence binder_evidence(const struct binder *binder, const struct mapping *mapping);

/* The result lasts as long as the binder. */
struct bound_mapping *binder_bind(struct binder *binder, uint32_t mapping);

/* Returns null if the mapping has not been bound, as for NO_MAPPING. */
static inline struct bound_module *binder_module_of(const struct binder *binder, uint32_t mapping)
{
	return mapping < binder->mappings.count && binder->mappings.at[mapping]
		       ? binder->mappings.at[mapping]->module
		       : NULL;
}
