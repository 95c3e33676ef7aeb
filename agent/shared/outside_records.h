/* Encodes and decodes the records that only a recording from outside has. Freestanding. After a
 * read, the byte strings point into the input. */
#pragma once

#include "shared/wire.h"

enum outside_method {
	OUTSIDE_PERF_EVENTS = 1,
	OUTSIDE_PTRACE,
	OUTSIDE_PROC, /* It stops no thread, so it has waits but no CPU samples. */
};

struct scope_record {
	uint64_t method; /* enum outside_method */
	uint64_t is_whole_board;
	uint64_t cores;
	struct wire_bytes release; /* At most JOURNAL_MAX_NAME bytes. */
};

#define SCOPE_RECORD_MAX (4 * WIRE_MAX_VARINT + JOURNAL_MAX_NAME)

uint8_t *scope_record_put(uint8_t *out, const struct scope_record *record);
bool scope_record_get(struct wire_in *in, struct scope_record *record);

/* What the report should say of the recording. docs/file-format.md explains each. */
enum outside_note {
	OUTSIDE_KERNEL_DENIED = 1,
	OUTSIDE_KALLSYMS_HIDDEN = 2,
	OUTSIDE_NO_KALLSYMS = 4,
	OUTSIDE_THROTTLED = 8,
	OUTSIDE_LOST_MAPPINGS = 16,
	OUTSIDE_NOT_FOLLOWED = 32,
	OUTSIDE_NEVER_FIRED = 64,
	OUTSIDE_SHARED_COUNTER = 128,
	OUTSIDE_SMALL_BUFFERS = 256,
	OUTSIDE_CLOCK_PER_THREAD = 512,
	OUTSIDE_MISSED_PERIODS = 1024,
	OUTSIDE_WAITS_ESTIMATED = 2048, /* Blocked threads were sampled through /proc. */
	OUTSIDE_WAITS_THINNED = 4096,   /* In a storm of switches, only some waits got a stack. */
	OUTSIDE_NO_WAKE_UPS = 8192,     /* The tracepoint sched_waking could not be used. */
	OUTSIDE_LOST_SWITCHES = 16384,
	OUTSIDE_LOST_WAIT_STACKS = 32768, /* Outside a storm, the buffer of stacks was full. */
};

/* Each covers one file, from its beginning. */
struct totals_record {
	uint64_t from_us, to_us;
	uint64_t idle, own; /* Weights, as of samples. */
	uint64_t lost;      /* A number of samples. */
	uint64_t unsampled; /* A weight. */
	uint64_t notes;     /* enum outside_note */
};

#define TOTALS_RECORD_MAX (7 * WIRE_MAX_VARINT)

uint8_t *totals_record_put(uint8_t *out, const struct totals_record *record);
bool totals_record_get(struct wire_in *in, struct totals_record *record);

enum process_flag {
	PROCESS_KERNEL_THREAD = 1,
	PROCESS_INTERRUPTS = 2,
	PROCESS_OWN_MOUNTS = 4,
};

struct process_name_record {
	uint64_t flags; /* enum process_flag */
	uint64_t parent;
	struct wire_bytes name; /* At most JOURNAL_MAX_NAME bytes. */
};

#define PROCESS_NAME_RECORD_MAX (3 * WIRE_MAX_VARINT + JOURNAL_MAX_NAME)

uint8_t *process_name_record_put(uint8_t *out, const struct process_name_record *record);
bool process_name_record_get(struct wire_in *in, struct process_name_record *record);

#define KERNEL_MAX_NAME 512 /* The kernel's own limit. */

struct kernel_symbol_record {
	uint64_t start, size;
	struct wire_bytes name;   /* At most KERNEL_MAX_NAME bytes. */
	struct wire_bytes module; /* At most JOURNAL_MAX_NAME bytes. */
};

#define KERNEL_SYMBOL_RECORD_MAX (4 * WIRE_MAX_VARINT + KERNEL_MAX_NAME + JOURNAL_MAX_NAME)

uint8_t *kernel_symbol_record_put(uint8_t *out, const struct kernel_symbol_record *record);
bool kernel_symbol_record_get(struct wire_in *in, struct kernel_symbol_record *record);
