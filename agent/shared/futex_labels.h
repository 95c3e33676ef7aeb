/* What a backtrace or a crash file says of a thread that waits on a futex. Freestanding. */
#pragma once

#include "shared/futex.h"
#include "shared/journal_writer.h"

enum futex_label_flag {
	FUTEX_IS_TIMED = 1,
	/* All threads of the file that have this were blocked while all their owners were read. */
	FUTEX_STOOD_STILL = 2,
	FUTEX_OWNER_IS_GONE = 4,
	/* It waits for a zero on its own stack. So does a libc that the kernel has refused a lock.
	 */
	FUTEX_IS_OWN_ZERO = 8,
};

/* Each is a label whose value is a number. */
struct futex_labels {
	uint64_t address; /* 0 if the thread waits on nothing that may be a lock or a join. */
	uint64_t type;    /* enum futex_type */
	uint64_t flags;   /* enum futex_label_flag */
	uint64_t owner;   /* A thread's id as samples give it, or 0. */
};

#define FUTEX_LABELS 4

/* In the order of the members. */
extern const char *const futex_label_keys[FUTEX_LABELS];

/* `keys` has the numbers of those texts. */
void futex_labels_put(struct journal_label out[FUTEX_LABELS], const uint32_t keys[FUTEX_LABELS],
		      const struct futex_labels *labels);

/* A futex wait that may be under way. */
struct futex_call {
	struct futex_wait wait;
	board_word sp;
	/* Otherwise the call's number does not tell, as after a stop, when it is restart_syscall.
	 */
	bool is_certain;
};

bool futex_is_restart(unsigned machine, uint64_t number);

/* From all the registers of a thread that a signal or a debugger has stopped. Only the code at its
 * pc can prove that it is in a call. */
bool futex_call_in(unsigned machine, const struct snapshot *snapshot, struct futex_call *call);

/* The owner is still an id in its own pid namespace. */
struct futex_labels futex_labels_read(const struct futex_call *call, struct process_view *view);

/* Whether the owner can be a thread of another process. */
bool futex_labels_are_shared(const struct futex_labels *labels, const struct futex_call *call);
