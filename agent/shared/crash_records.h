/* Encodes and decodes the records that say why a process's stacks were taken. Freestanding. */
#pragma once

#include "shared/wire.h"

/* The event of a crash file or a backtrace. Its period is 1, and each thread has weight 1. */
#define EVENT_BACKTRACE "backtrace"

/* A sample with one of these labels is no thread's present stack, and has weight 0. */
#define LABEL_ROLE "role"
#define LABEL_ROLE_ALLOCATION "allocation"
#define LABEL_ROLE_FREE "free"
/* What a live thread was doing, in a few words such as "running" or "sleeping". */
#define LABEL_STATE "state"
/* Why a thread has no snapshot, as the end of a sentence that begins "No stack, since". */
#define LABEL_NO_STACK "no-stack"

enum stop_cause {
	STOP_REQUEST = 1, /* The process was alive, and ran on. */
	STOP_SIGNAL,
	STOP_INVALID_ACCESS, /* An invalid access record follows. */
};

enum stop_flag {
	STOP_HAS_CODE = 1,
	STOP_HAS_ADDRESS = 2,
	STOP_HAS_SENDER = 4,
	STOP_AT_STACK_END = 8, /* sp and any address are at the low end of the stack. */
	STOP_FROM_CORE = 16,   /* The time is not known, so the process record has 0. */
	STOP_CORE_IS_CUT = 32,
};

/* It comes once for each process, before its samples. Its time is the process record's. */
struct stop_record {
	uint64_t cause; /* enum stop_cause */
	uint64_t flags; /* enum stop_flag */
	uint64_t tid;   /* The thread that crashed, or 0. */
	uint64_t signal;
	uint64_t code; /* si_code, as an unsigned 32-bit number. */
	uint64_t address, sender;
	uint64_t threads; /* How many the process had, or 0 if that is not known. */
	/* How many crashes have no file because of the caps, and are counted in no other file. */
	uint64_t skipped;
};

#define STOP_RECORD_MAX (9 * WIRE_MAX_VARINT)

uint8_t *stop_record_put(uint8_t *out, const struct stop_record *record);
bool stop_record_get(struct wire_in *in, struct stop_record *record);

/* Fills in the signal, and whatever its code says is valid of si_addr and si_pid. */
void stop_record_set_signal(struct stop_record *record, int signal, int code, uint64_t address,
			    uint32_t sender);

enum invalid_access {
	INVALID_USE_AFTER_FREE = 1,
	INVALID_OVERFLOW,
	INVALID_UNDERFLOW,
	INVALID_DOUBLE_FREE,
	INVALID_FREE,
	INVALID_UNKNOWN, /* It hit the guard pages, but no one block can be blamed. */
};

/* How it came to light. */
enum access_way {
	ACCESS_READ_OR_WRITE,
	ACCESS_READ,
	ACCESS_WRITE,
	ACCESS_BY_CALL,       /* The thread's stack is that of the bad call to free or realloc. */
	ACCESS_FOUND_AT_FREE, /* It is that of the free, which found the padding overwritten. */
	ACCESS_FOUND_AT_EXIT, /* The same, for a block that was still live at exit. */
};

struct invalid_access_record {
	uint64_t kind; /* enum invalid_access */
	uint64_t way;  /* enum access_way */
	uint64_t address;
	uint64_t block, size; /* The block's address is 0 if there is none. */
	uint64_t interval;    /* The N of HEAP_GUARD=N. */
};

#define INVALID_ACCESS_RECORD_MAX (6 * WIRE_MAX_VARINT)

uint8_t *invalid_access_record_put(uint8_t *out, const struct invalid_access_record *record);
bool invalid_access_record_get(struct wire_in *in, struct invalid_access_record *record);
