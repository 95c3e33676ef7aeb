/*
 * Encodes and decodes the journal's event, process and module records. Freestanding. The caller
 * handles the process number, which comes first in every record about a process.
 */
#pragma once

#include "shared/wire.h"

/* What samples count. After a read, the name points into the input. */
struct event_record {
	uint64_t number; /* Samples refer to the event by this number. */
	uint64_t period; /* How much of the event a sample of weight 1 stands for. */
	struct wire_bytes name;
};

#define EVENT_RECORD_MAX (3 * WIRE_MAX_VARINT + JOURNAL_MAX_NAME)

uint8_t *event_record_put(uint8_t *out, const struct event_record *record);
bool event_record_get(struct wire_in *in, struct event_record *record);

/* Makes event number 0 from an enum sampling_clock. For any other value, its name is empty. */
struct event_record event_of_clock(uint64_t clock, uint64_t period);

struct process_record {
	uint64_t machine; /* ELF's e_machine. */
	uint64_t word_size;
	uint64_t pid;
	uint64_t identity; /* Survives exec, and differs when a pid is used again. */
	uint64_t unix_time_us;
	uint64_t stack_bytes;
	uint64_t stack_words;
	uint64_t signal;
	uint64_t has_history; /* Its stack words are coded with a struct word_history. */
};

#define PROCESS_RECORD_MAX (9 * WIRE_MAX_VARINT)

uint8_t *process_record_put(uint8_t *out, const struct process_record *record);
bool process_record_get(struct wire_in *in, struct process_record *record);

/* One executable mapping. After a read, the byte strings point into the input. */
struct module_record {
	uint64_t start, size, offset;
	uint64_t flags; /* enum module_flag */
	uint64_t vaddr; /* The link-time address of `start`. */
	uint64_t fingerprint;
	struct wire_bytes path, build_id;
	struct wire_bytes image; /* The code itself, if it comes from the kernel and has no file. */
};

/* Room for everything but the contents of the byte strings. */
#define MODULE_RECORD_FIXED (9 * WIRE_MAX_VARINT)

uint8_t *module_record_put(uint8_t *out, const struct module_record *record);
bool module_record_get(struct wire_in *in, struct module_record *record);

#define FINGERPRINT_BLOCK 4096

/* Returns `size` bytes, at most FINGERPRINT_BLOCK, from `offset` in the file, or null. */
typedef const uint8_t *fingerprint_reader(void *file, uint64_t offset, size_t size);

/* Identifies a file with no build id by its executable segment, at `offset` and of `size` bytes.
 * `headers_end` is where the program headers end: strip rewrites what comes before. */
bool module_fingerprint(fingerprint_reader *read, void *file, uint64_t offset, uint64_t size,
			uint64_t headers_end, uint32_t *fingerprint);
