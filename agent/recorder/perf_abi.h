/* The part of the kernel's perf events interface that the recorder uses. An SDK's own
 * linux/perf_event.h may be older than the kernel that the recorder meets. */
#pragma once

#include <stdint.h>

enum {
	PERF_TYPE_HARDWARE = 0,
	PERF_TYPE_SOFTWARE = 1,
	PERF_TYPE_TRACEPOINT = 2,
	PERF_TYPE_RAW = 4,

	PERF_COUNT_HW_CPU_CYCLES = 0,
	PERF_COUNT_HW_INSTRUCTIONS = 1,
	PERF_COUNT_HW_CACHE_MISSES = 3,
	PERF_COUNT_HW_BRANCH_MISSES = 5,
	PERF_COUNT_SW_CPU_CLOCK = 0,
	PERF_COUNT_SW_PAGE_FAULTS = 2,
	PERF_COUNT_SW_CONTEXT_SWITCHES = 3,
	PERF_COUNT_SW_DUMMY = 9,

	PERF_SAMPLE_IP = 1 << 0,
	PERF_SAMPLE_TID = 1 << 1,
	PERF_SAMPLE_TIME = 1 << 2,
	PERF_SAMPLE_CALLCHAIN = 1 << 5,
	PERF_SAMPLE_PERIOD = 1 << 8,
	PERF_SAMPLE_RAW = 1 << 10,
	PERF_SAMPLE_REGS_USER = 1 << 12,
	PERF_SAMPLE_STACK_USER = 1 << 13,
	PERF_SAMPLE_REGS_ABI_32 = 1,

	PERF_FORMAT_BOTH_TIMES = 3, /* How long it was enabled, and how long it ran. */
	PERF_FLAG_FD_CLOEXEC = 8,
	PERF_EVENT_IOC_ENABLE = 0x2400,
	PERF_EVENT_IOC_DISABLE = 0x2401,
	PERF_EVENT_IOC_SET_OUTPUT = 0x2405,

	PERF_RECORD_LOST = 2,
	PERF_RECORD_COMM = 3,
	PERF_RECORD_EXIT = 4,
	PERF_RECORD_THROTTLE = 5,
	PERF_RECORD_FORK = 7,
	PERF_RECORD_SAMPLE = 9,
	PERF_RECORD_MMAP2 = 10,
	PERF_RECORD_SWITCH = 14,
	PERF_RECORD_SWITCH_CPU_WIDE = 15,

	PERF_RECORD_MISC_CPUMODE_MASK = 7,
	PERF_RECORD_MISC_KERNEL = 1,
	PERF_RECORD_MISC_USER = 2,
	PERF_RECORD_MISC_COMM_EXEC = 1 << 13,
	PERF_RECORD_MISC_MMAP_BUILD_ID = 1 << 14,
	PERF_RECORD_MISC_SWITCH_OUT = 1 << 13,
	PERF_RECORD_MISC_SWITCH_OUT_PREEMPT = 1 << 14,
};

/* From here up, an entry of a call chain is a marker. */
#define PERF_CONTEXT_MAX ((uint64_t)-4095)
/* The most that the kernel copies of a stack. It takes less where the record would not fit. */
#define PERF_MAX_STACK_COPY 65528u

struct perf_event_attr {
	uint32_t type, size;
	uint64_t config, sample_period, sample_type, read_format;
	uint64_t disabled : 1, inherit : 1, : 3, exclude_kernel : 1, : 2;
	uint64_t mmap : 1, comm : 1, freq : 1, : 2, task : 1, watermark : 1, : 3;
	uint64_t sample_id_all : 1, : 3, exclude_callchain_user : 1, mmap2 : 1, comm_exec : 1;
	uint64_t use_clockid : 1, context_switch : 1, : 7, build_id : 1, : 29;
	uint32_t wakeup_watermark, bp_type;
	uint64_t config1, config2, branch_sample_type, sample_regs_user;
	uint32_t sample_stack_user;
	int32_t clockid;
};

_Static_assert(sizeof(struct perf_event_attr) == 96, "it is version 3 of the structure");

/* The first page of a ring. */
struct perf_event_mmap_page {
	uint8_t unused[1024];
	uint64_t data_head, data_tail;
};

struct perf_event_header {
	uint32_t type;
	uint16_t misc, size;
};

/* Each record but a sample ends with this. */
struct perf_record_end {
	uint32_t pid, tid;
	uint64_t time;
};

/* What follows the header. */
struct perf_sample_start {
	uint64_t ip;
	uint32_t pid, tid;
	uint64_t time;
};

struct perf_lost {
	uint64_t id, count;
};

struct perf_task {
	uint32_t pid, ppid, tid, ptid;
};

struct perf_comm {
	uint32_t pid, tid;
	char name[];
};

struct perf_mmap2 {
	uint32_t pid, tid;
	uint64_t start, size, offset;
	union {
		struct {
			uint32_t major, minor;
			uint64_t inode, generation;
		};
		struct {
			uint8_t build_id_size, unused[3], build_id[20];
		};
	};
	uint32_t protection, flags;
	char path[];
};
