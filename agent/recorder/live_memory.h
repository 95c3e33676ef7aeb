/* The mappings and the memory of another process, through /proc. Nothing here stops it. */
#pragma once

#include "shared/process_view.h"

struct live_region {
	struct memory_region region; /* A device's never counts as writable. */
	bool is_device;
};

struct live_memory {
	int fd; /* It stays with the address space, so it gives nothing after an exec. */
	struct live_region *regions; /* In rising order. */
	size_t count;
	struct memory_region first_stack; /* Zeros if there is none. */
};

/* `tid` is any thread of it that has not ended. Returns 0 or a negative errno, and needs
 * live_memory_close either way. */
long live_memory_open(struct live_memory *memory, uint32_t tid);
void live_memory_close(struct live_memory *memory);

/* Reads the list of mappings again. False if the process has ended or run exec. */
bool live_memory_refresh(struct live_memory *memory, uint32_t tid);

/* The mapping that holds `address`, or else the next one above it, or null. */
const struct live_region *live_memory_find(const struct live_memory *memory, uint64_t address);

/* Returns how many bytes it has copied. It never reads a device, which could act on that. */
size_t live_memory_read(const struct live_memory *memory, uint64_t address, void *out, size_t size);
