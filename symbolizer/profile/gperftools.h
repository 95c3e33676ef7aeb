/* Reads gperftools' CPU profiles, of either word size and byte order. */
#pragma once

#include "base/cursor.h"
#include "profile/read.h"

struct gperftools_file {
	uint8_t word_size;
	uint64_t period_us;
	struct cursor records; /* Only the intact ones. */
	bool ended;
	bool is_ours;      /* It has our decoy records or our journal. */
	struct bytes text; /* What follows the end marker. */
};

enum gperftools_status {
	GPERFTOOLS_OK,
	GPERFTOOLS_CUT,
	GPERFTOOLS_JAVA, /* Its addresses are numbers of Java methods. */
	GPERFTOOLS_FOREIGN,
};

/* Whether `contents` starts like such a profile, even if it is cut short inside the header. */
bool gperftools_matches(struct bytes contents);

/* `mapped` is for file_forget(). */
enum gperftools_status gperftools_open(struct bytes contents, const struct file_contents *mapped,
				       struct gperftools_file *file);

/* Whether a copy in text mode has put a CR before each LF, and so has shifted its records. */
bool gperftools_has_crlf(struct bytes contents, const struct gperftools_file *file);

/* A zeroed struct is empty. The caller frees `pcs`. */
struct gperftools_record {
	uint64_t count;
	address_list pcs;
};

/* Returns false at the end marker, and at a truncated record, which also sets `in->bad`. */
bool gperftools_next(struct cursor *in, size_t word_size, struct gperftools_record *record);

/*
 * `known`, if it is not null, maps each pc to the periods that were read from the file's journal.
 * Only the remaining samples are then passed on, without callers.
 */
void gperftools_read(const struct reading *reading, const char *path, struct gperftools_file *file,
		     struct map *known);
