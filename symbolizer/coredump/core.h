/* An ELF core, taken apart. Everything in it points into the core's bytes. */
#pragma once

#include "elf/image.h"
#include "shared/core_notes.h"

#define CORE_MAX_THREADS 32768
#define CORE_MAX_PATH 4096

/* A mapping of the process. */
struct core_segment {
	uint64_t start, end;
	uint32_t flags;        /* PF_R, PF_W and PF_X */
	struct bytes contents; /* Its start, as far as that was dumped and the file goes. */
};

/* A mapping of a file, from NT_FILE. */
struct core_file {
	uint64_t start, end, offset;
	const char *path;
};

struct core {
	unsigned machine, word_size;
	VECTOR(struct core_segment) segments; /* In rising order. They do not overlap. */
	VECTOR(struct core_file) files;       /* In rising order. Old kernels and qemu give none. */
	VECTOR(struct snapshot) threads; /* There is at least one, and the first has crashed. */
	struct core_process process;
	uint32_t signal;
	struct wire_bytes signal_info, auxv; /* Either may be empty. */
	uint64_t size, full_size;            /* They differ if it is cut short. */
	bool has_all_notes;
};

/* `core` must be closed even if this fails. */
bool core_open(struct core *core, const char *path, struct bytes bytes, struct error *err);
void core_close(struct core *core);

/* The segment that holds `address`, or else the next one above it, or null. */
const struct core_segment *core_segment_from(const struct core *core, uint64_t address);

/* The process's memory from `address` to where the core's copy of that mapping ends. */
struct bytes core_memory(const struct core *core, uint64_t address);

/* A cursor over the same. */
struct cursor core_cursor(const struct core *core, uint64_t address);

/* A value from the auxiliary vector, or 0. */
uint64_t core_auxiliary(const struct core *core, uint64_t type);
