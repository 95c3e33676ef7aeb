/* The requests to ptrace that the source makes. Each returns a negative errno on failure. */
#pragma once

#include <sys/uio.h>

#include "core/sys.h"

/* Old headers lack most of these. */
enum ptrace_request {
	TRACE_DETACH = 17,
	TRACE_GET_SIGNAL = 0x4202,
	TRACE_GET_REGISTERS = 0x4204,
	TRACE_SET_REGISTERS,
	TRACE_SEIZE,
	TRACE_INTERRUPT,
};

enum register_set {
	REGISTERS_GENERAL = 1,
	REGISTERS_SVE = 0x405,
};

/* Gets or sets the start of a register set, and returns how many bytes that was. */
static inline long ptrace_registers(enum ptrace_request request, uint32_t tid,
				    enum register_set set, void *registers, size_t size)
{
	struct iovec vector = { registers, size };

	return sys(ptrace, request, tid, set, &vector) ?: (long)vector.iov_len;
}

/* Whether `number` is among `count` others. */
static inline bool ptrace_call_is_listed(uint64_t number, const uint16_t *list, size_t count)
{
	while (count && list[count - 1] != number)
		count--;
	return count;
}
