/* The heap beside the whole memory of its process. */
#pragma once

#include "profile/profile.h"

/* In bytes, before any filter, over the last dump of each process but for leak checks. */
struct heap_memory {
	size_t dumps;
	int64_t allocated, mapped; /* The rows of malloc and of mmap. With --peak, at the peak. */
	int64_t peak;
	uint64_t peak_time_us; /* Of one of the dumps. */
	/* These are 0 unless every dump gives them. */
	int64_t resident, anonymous, own, highest_resident;
	bool counts_mmap, has_peak_rows; /* In every dump. */
	bool is_sampled;
};

struct heap_memory heap_memory_of(const struct profile *profile);

/* The most of the resident size that the rows can account for. */
static inline int64_t heap_memory_explained(const struct heap_memory *memory)
{
	return MIN(memory->allocated + memory->mapped,
		   memory->anonymous ? memory->anonymous - memory->own : memory->resident);
}

/* The anonymous memory that is neither the agent's nor in any row. A block need not be resident, so
 * the truth may be more. */
static inline int64_t heap_memory_unexplained(const struct heap_memory *memory)
{
	return MAX(memory->anonymous - memory->own - memory->allocated - memory->mapped, 0);
}

/* Whether the labels are those of a row that counts calls to mmap. */
bool labels_are_of_mmap(const struct profile *profile, uint32_t labels);

/* The same stack under the marker [mmap], which tells it from the allocator's in every format. */
uint32_t heap_root_at_mmap(struct profile *profile, uint32_t stack);
