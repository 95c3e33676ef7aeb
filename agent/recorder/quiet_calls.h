/* The system calls that a thread resumes unseen after ptrace has stopped it. A directory of arch/
 * lists them. Any other call may fail with EINTR, or return a short count. */
#pragma once

#include <stdint.h>

enum quiet_kind {
	QUIET_END, /* It ends a list. */
	QUIET_ALWAYS,
	QUIET_BY_RESTART, /* It goes on as restart_syscall, which a seccomp filter may not allow. */
	QUIET_FUTEX,      /* It depends on the operation. */
	QUIET_READ,       /* It depends on the file. */
	/* The kernel must be able to write the remaining time to the third or fifth argument. */
	QUIET_POLL,
	QUIET_SELECT,
};

struct quiet_call {
	uint16_t number;
	uint8_t kind; /* enum quiet_kind */
};

const struct quiet_call *quiet_calls_of(unsigned word_size);
