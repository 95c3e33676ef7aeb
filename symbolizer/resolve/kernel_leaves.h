/* Gives a sample that was taken in a system call a leaf such as [syscall writev], in the module
 * [kernel]. */
#pragma once

#include "profile/read.h"
#include "syscalls/site.h"
#include "unwind/frames.h"

/* A zeroed one is empty. */
struct kernel_leaves {
	VECTOR(struct known_site {
		bool is_known;
		struct syscall_site site;
	})
	sites;                /* By a frame's address id. */
	struct map locations; /* By machine and number. */
	uint32_t mapping;     /* The kernel's plus one, once there is a location. */
};

void kernel_leaves_deinit(struct kernel_leaves *leaves);

/* The location of a kernel frame of which only the name is known. That must be from the pool. */
uint32_t kernel_leaves_named(struct kernel_leaves *leaves, struct profile *profile,
			     const struct recording *recording, const char *name);

/* The location of a call's leaf. `number` may be SYSCALL_UNKNOWN. */
uint32_t kernel_leaves_of_call(struct kernel_leaves *leaves, struct profile *profile,
			       const struct recording *recording, uint32_t number);

/* Stores what the code says about `frame`, a sample's innermost. False if there is no code. */
bool kernel_leaves_site(struct kernel_leaves *leaves, const struct raw_sample *sample,
			const struct unwound_frame *frame, struct syscall_site *site);

/* `frame` is where `sample` was interrupted. Returns false if that was in no system call, and
 * otherwise stores the location of its leaf. */
bool kernel_leaves_find(struct kernel_leaves *leaves, struct profile *profile,
			const struct raw_sample *sample, const struct unwound_frame *frame,
			uint32_t *location);
