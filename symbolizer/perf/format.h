/* The numbers of perf.data. Those of the kernel are repeated here, since the host's headers may be
 * older than the board's kernel. */
#pragma once

#include "base/memory.h"

#define PERF_MAGIC "PERFILE2"
#define PERF_RECORD_HEADER 8

enum perf_record_type {
	PERF_MMAP = 1,
	PERF_LOST = 2,
	PERF_COMM = 3,
	PERF_EXIT = 4,
	PERF_THROTTLE = 5,
	PERF_FORK = 7,
	PERF_SAMPLE = 9,
	PERF_MMAP2 = 10,
	PERF_LOST_SAMPLES = 13,
	PERF_KSYMBOL = 17,
	/* perf itself writes the rest. */
	PERF_ATTRIBUTE = 64,
	PERF_TRACING_DATA = 66,
	PERF_BUILD_ID = 67,
	PERF_ROUND_END = 68,
	PERF_AUX_TRACE = 71,
	PERF_EVENT_UPDATE = 78,
	PERF_FEATURE = 80,
	PERF_COMPRESSED = 81,
	PERF_COMPRESSED_PADDED = 83,
};

/* The low bits of a record's `misc` say where the processor was. */
enum perf_mode {
	PERF_MODE_UNKNOWN,
	PERF_MODE_KERNEL,
	PERF_MODE_USER,
	PERF_MODE_HYPERVISOR,
	PERF_MODE_GUEST_KERNEL,
	PERF_MODE_GUEST_USER,
	PERF_MODE_MASK = 7,
};

/* The meaning of the high bits depends on the record's type. */
enum {
	PERF_MMAP_IS_DATA = 1 << 13,
	PERF_COMM_IS_EXEC = 1 << 13,
	PERF_FORK_IS_MADE_UP = 1 << 13, /* The task was there before the recording. */
	PERF_MMAP2_HAS_BUILD_ID = 1 << 14,
	PERF_BUILD_ID_HAS_SIZE = 1 << 15,
};

/* The bits of an event's `sample_type`. A sample has its fields in another order. */
enum perf_field {
	PERF_HAS_IP = 1 << 0,
	PERF_HAS_TID = 1 << 1,
	PERF_HAS_TIME = 1 << 2,
	PERF_HAS_ADDRESS = 1 << 3,
	PERF_HAS_COUNTS = 1 << 4,
	PERF_HAS_CHAIN = 1 << 5,
	PERF_HAS_ID = 1 << 6,
	PERF_HAS_CPU = 1 << 7,
	PERF_HAS_PERIOD = 1 << 8,
	PERF_HAS_STREAM_ID = 1 << 9,
	PERF_HAS_RAW = 1 << 10,
	PERF_HAS_BRANCHES = 1 << 11,
	PERF_HAS_REGISTERS = 1 << 12,
	PERF_HAS_STACK = 1 << 13,
	PERF_HAS_IDENTIFIER = 1 << 16,
};

enum perf_abi {
	PERF_ABI_NONE,
	PERF_ABI_32,
	PERF_ABI_64,
};

struct perf_record {
	uint32_t type;
	uint16_t misc;
	struct bytes body; /* What follows the header. */
};

static inline enum perf_mode perf_mode_of(const struct perf_record *record)
{
	return record->misc & PERF_MODE_MASK;
}
