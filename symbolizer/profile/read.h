/* Reads a profile of any known format, and hands its samples on one by one. */
#pragma once

#include "base/file.h"
#include "profile/space.h"
#include "shared/snapshot.h"

struct kernel_code;
struct kernel_file;
struct raw_wait;
struct wait_ledger;

/* What a reader knows of the stack words that a sample shares with an earlier one. Samples of one
 * process with the same number have the same words. 0 stands for no sample. */
struct words_kinship {
	uint64_t number, earlier;
	uint64_t same_from; /* From this address up, the words are those of the earlier sample. */
};

/* A sample whose stack is not unwound or named yet. Its pointers are valid only during the call. */
struct raw_sample {
	const struct recording *recording;
	const struct space *space;
	uint32_t thread;
	uint64_t time_us;
	uint64_t periods;            /* A CPU sample has these, unless it has `locations`. */
	int64_t values[MAX_VALUES];  /* Any other has these, with sampling undone. */
	const struct raw_wait *wait; /* If it begins a wait, it has this in place of either. */
	uint32_t labels;             /* NO_LABELS, or what profile_labels() gave. */
	/* The kernel's frames, innermost first. The user stack, which may be empty, called them. */
	const uint64_t *kernel_pcs;
	size_t kernel_depth;
	struct kernel_code *kernel; /* It names them. */
	/* It has a snapshot, or a list of addresses or of locations, innermost first. A list may be
	 * empty. In a heap profile the innermost address is a return address too. */
	const struct snapshot *snapshot;
	struct stack_words words;
	struct words_kinship kinship;
	const uint64_t *pcs;
	const uint32_t *locations;
	size_t depth;
	/* With a snapshot, this can stand for `words`: all of the stack's bytes from sp upward. */
	struct bytes stack_copy;
	uint64_t address_mask; /* The bits of its words that are no pointer authentication code. */
	bool by_frame_pointer; /* `pcs` are from the kernel's walk of frame pointers. */
	uint64_t link;         /* With those, the link register, or 0. */
	bool lacks_callers;    /* Its frames had callers, which were not recorded. */
};

struct reading;

/* A row of the table in read.c. */
struct input_format {
	bool (*matches)(struct bytes contents);
	/* Returns false if nothing can be read. Partial damage becomes a notice. */
	bool (*read)(const struct reading *reading, const char *path, struct bytes contents,
		     struct error *err);
	const struct profile_kind *kind; /* Null if each file says which it is. */
	bool has_names;                  /* Its stacks are already named, and need no binary. */
	bool is_text;                    /* Other text may come before it. */
};

struct reading {
	struct profile *profile; /* Gets the recording, the mappings and the threads. */
	struct notices *notices;
	void (*take)(void *arg, const struct raw_sample *sample);
	void *arg;
	struct wait_ledger *waits; /* It gets the records of waits that are no samples. */
	const char *program; /* Its name helps to tell which mapping is the program. May be null. */
	/* The program's code, if it always runs at the same address. Otherwise it has no path. */
	struct mapping fixed_program;
	const char *event;                  /* The one that the user chose with --event, or null. */
	const struct kernel_file *kallsyms; /* That of --kallsyms, or null. */
	const struct file_contents *file;   /* The file that is being read, or null. */
	/* These are set by profile_read(). */
	const struct input_format *format;
	size_t skipped_lines; /* Of other text, before the profile. */
	/* A journal has only the modules that samples touch. A finished file lists all of them in
	 * this text, as maps.h reads it. Otherwise it is empty. */
	struct bytes all_modules;
};

/* Returns false if nothing can be read. Partial damage becomes a notice. */
bool profile_read(const struct reading *reading, const char *path, struct bytes contents,
		  struct error *err);

/* The format that profile_read() would take `contents` to be in, or null. */
const struct input_format *profile_format_of(struct bytes contents);
