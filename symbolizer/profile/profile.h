/*
 * The model that every reader fills and every report reads. A zeroed profile is empty. Its parts
 * refer to each other by index, and its strings live in its pool.
 */
#pragma once

#include "base/child_index.h"
#include "base/error.h"
#include "base/pool.h"
#include "profile/capture.h"
#include "profile/kind.h"
#include "profile/traces.h"
#include "profile/waits.h"
#include "shared/format.h"

#define NO_MAPPING UINT32_MAX
#define NO_STACK NO_PARENT
#define NO_RUN UINT32_MAX

#define MAX_MAPPINGS 8192 /* In one recording. */
#define MAX_INLINED 128   /* At one address. */
#define TIMELINE_SLOTS 240

/* Says more about a sample. Its strings are from the profile's pool. */
struct label {
	const char *key;
	const char *text; /* Null if its value is the number. */
	uint64_t number;
};

/* Samples with equal labels share one set. */
struct label_set {
	const struct label *at;
	size_t count;
};

#define NO_LABELS 0

/* Any figure is 0 if the dump does not give it. */
struct heap_facts {
	/* Identifies one profiling run of one process. It is from the pool. */
	const char *run;
	uint64_t number; /* Rises from dump to dump. */
	uint64_t time_us, peak_bytes, sample_interval;
	uint64_t dropped_objects, dropped_bytes;
	uint64_t peak_time_us;
	uint64_t resident, anonymous, highest_resident,
		own_resident; /* As in struct heap_record. */
	bool is_leak_check, has_peak_rows, counts_mmap;
};

/* A file that was read, or a member of a bundle. */
struct input_file {
	const char *name; /* From the pool. */
	uint32_t run;     /* In a finished profile. NO_RUN if it has only superseded dumps. */
};

/* See profile/runs.h. */
struct run {
	const char *name; /* That of one of its files. */
	bool is_base;
};

/* One process of one input file, from its start or exec. */
struct recording {
	const char *path;
	uint32_t file; /* Its index in the profile's files, once that file has been read. */
	/* The same in all the files that rotation has made of one recording. 0 if it is not known.
	 */
	uint64_t session;
	bool is_base;       /* It is subtracted. */
	bool is_superseded; /* A later dump of the same run holds all that it does. */
	bool lacks_peak;    /* It counts as superseded, since --peak has no use for it. */
	bool has_names;     /* Its stacks came unwound and named, as in profile.proto or --raw. */
	bool has_times;     /* Each sample has its time, and lost ones are counted. */
	struct heap_facts heap;
	struct stop_facts stop;
	/* It is one of our files that has lost its journal, so only the part for pprof was read. */
	bool is_cut_copy;
	bool is_damaged; /* A part of its file is missing or unreadable. */
	bool is_unended; /* It is the last in a journal that has no end record. */
	bool wall_clock, is_user_time;
	uint16_t machine;  /* 0 if the file does not say. */
	uint8_t word_size; /* Likewise. */
	bool big_endian;
	uint64_t period_us, stack_bytes, stack_words, signal, pid;
	uint64_t unix_time_us; /* From which its times count, or of its crash. 0 if not known. */
	uint64_t elapsed_us, process_us, agent_us; /* All 0 if they are not known. */
	/* The periods sampled or lost when those three times were taken. */
	uint64_t clocked_periods;
	uint64_t periods, interrupts;
	size_t mappings;             /* The count includes those past the limit. */
	uint64_t lost[LOSS_REASONS]; /* In periods. */
	uint64_t blocking_tid;       /* One of the threads that blocked the signal. */
	/* The text that lists every module of the process, or null. It is from the pool. */
	const char *all_modules;
	uint32_t notes; /* Bits, by enum note_kind. */
	/* Its file's index in the profile's captures, plus one. 0 if an agent inside recorded it.
	 */
	uint32_t capture;
	/* A reader may change these and `pid` between samples, and each sample is of the process
	 * that they then describe. The name is from the pool, or null if the file gives none. */
	const char *name;
	uint64_t parent;
	uint32_t process_flags; /* enum process_flag */
	/* The same in each file of one recording of one process, and after an exec. Or it is 0. */
	uint64_t run;
};

#define UNNAMED_PROCESS "[unnamed]"

/* One pid under one name, in all the files. So `exec` and a change of name each begin another. */
struct process_facts {
	uint64_t pid, parent; /* Each is 0 if it is not known. */
	const char *name;     /* From the pool. It is never null in a finished profile. */
	bool is_named;        /* Its file gave the name. Otherwise that is its program's. */
	uint32_t flags;       /* enum process_flag */
	uint32_t recording;   /* The first that has it. */
	uint32_t root;        /* The location that stands for its name, if there are several. */
};

/* Sentences on why a mapping's code has no names, and no source lines, and on what to do. They hold
 * for whichever of its frames lack those. */
struct gaps {
	const char *names, *lines;
};

/* One executable mapping of a process. */
struct mapping {
	uint64_t start, end, offset;
	const char *path; /* The file's path on the board, or a region's name in brackets. */
	bool is_region, is_program, has_vaddr, has_fingerprint;
	uint64_t vaddr;
	uint32_t fingerprint, recording;
	struct bytes build_id, image;
	/* For a gperftools file, these identify the binary instead of a build id. */
	uint64_t inode, file_end;
	address_list returns, leaves; /* Distinct addresses, as offsets from `start`. */
	uint32_t module;              /* Its index in the profile's modules, plus one, or 0. */
	struct gaps gaps;             /* It is filled in when the profile is named. */
};

/* What was found for one file of the board. Any string but the first three may be null. */
struct module_status {
	const char *path, *state, *reason;
	const char *file, *debug_file, *build_id, *next_step;
	/* In a base, the path of the module that it is another build of. Otherwise its own. */
	const char *counterpart;
	int64_t modified; /* When the newer of the two files was written, in seconds. */
};

struct function {
	const char *name;  /* Short, but different from every other function's. */
	const char *brief; /* The name without the parts that make it unique. */
	/* The name with all its parameters, if `name` leaves some out. Otherwise null. */
	const char *unabridged;
	const char *signature; /* `brief` with any parameters. Null for a process. */
	const char *system_name;
	bool inlined;
	bool unnamed;     /* Its name is only an address, such as libfoo.so+0x1234. */
	const char *file; /* Where it is declared, or null. */
	unsigned line;
};

/* The name for a file that is read back, where other functions may come to stand beside it. */
static inline const char *function_full_name(const struct function *function)
{
	return function->unabridged ? function->unabridged : function->name;
}

struct frame {
	uint32_t function, location;
	unsigned line;    /* 0 if it is not known. */
	const char *file; /* Null if it is not known. */
};

/* A frame from a profile that carries its own names. `file` may be null. */
struct given_frame {
	const char *name, *system_name, *file;
	unsigned line, function_line;
	bool inlined;
	bool is_signature; /* `name` still has its return type and parameters. */
};

struct location {
	uint32_t mapping;
	bool is_return; /* `pc` is a return address, not the interrupted instruction. */
	bool thumb;
	/* Its function had left the stack by a tail call. With `is_return`, `pc` follows that jump.
	 * Otherwise only the function is known, and `pc` is its start or its PLT stub. */
	bool is_restored;
	bool is_given; /* Until it is named, its frames are in the profile's `given`. */
	uint64_t pc;
	/* The link-time address, or the file offset if the file is missing. */
	uint64_t vaddr;
	/* Tells its module's builds apart, or is null: a build id, or what stands in for one. It is
	 * from the pool. Naming sets it, unless a reader has. */
	const char *build;
	/* The same in short, if another build has the same function at this pc. Else null. */
	const char *build_mark;
	uint32_t first_frame, frame_count; /* Innermost inlined call first. */
};

/* The root of each stack that could not be followed to its thread's start has this pc, and no
 * mapping. */
#define PC_INCOMPLETE UINT64_MAX
/* Stands for code that was unloaded before it could be identified. */
#define PC_UNKNOWN (UINT64_MAX - 1)
/* For allocations whose stack was not recorded. */
#define PC_NO_STACK (UINT64_MAX - 2)
/* For a stack of which a filter leaves no frame. */
#define PC_HIDDEN (UINT64_MAX - 3)
/* At the root of the stacks that have called mmap, and not the allocator. */
#define PC_MMAP (UINT64_MAX - 4)
/* For a new thread's wait for its first turn on a CPU, when it has no stack yet. */
#define PC_THREAD_START (UINT64_MAX - 5)
/* For a process's name, at the root of its stacks. */
#define PC_PROCESS (UINT64_MAX - 6)
#define PC_FIRST_MARKER PC_PROCESS

/* Stacks share their callers, as a tree. A caller comes before its callees in the list. */
struct stack {
	uint32_t caller, location;
	uint32_t first_sample; /* Private to profile_add_sample(): an index plus one, or 0. */
};

struct thread {
	uint64_t pid, tid;
	const char *name;
};

struct sample {
	uint32_t stack, thread;
	uint32_t recording; /* If samples were merged, that of the first. */
	uint32_t process;   /* profile_add_sample() sets it. */
	uint32_t labels;    /* NO_LABELS, or what profile_labels() gave. */
	uint32_t tally;   /* If it counts waits, the index of their tally plus one. Otherwise 0. */
	uint64_t time_us; /* Since its recording began. */
	int64_t values[MAX_VALUES];
	/* For time or a counter: the sum of the squares of the weights of the samples that were
	 * merged into it, in microseconds or events. Its noise follows from that. */
	double squares;
};

/*
 * Which samples of one stack are kept apart. Those of different processes or dumps, and those of
 * the base or of backtraces, always are. Each level costs more memory. A merged sample takes its
 * other fields from the first.
 */
enum keeping {
	KEEP_STACKS,
	KEEP_THREADS,
	KEEP_TIMELINE, /* Also the time, in at most TIMELINE_SLOTS steps of `slot_us`. */
	KEEP_EACH,
};

/* The part of each recording that --time chose. */
struct excerpt {
	uint64_t from_us, to_us; /* Both are 0 if it is the whole. */
	/* The sums of the samples outside it, without the base, the waits and TIME_PERIODS. */
	int64_t left_out[MAX_VALUES];
};

struct profile {
	enum keeping keeping; /* Set before the first sample. */
	bool wants_peak;      /* Likewise. Heap dumps are then read as kind_peak. */
	bool wants_history;   /* Likewise. Otherwise `history` has only what shows a deadlock. */
	bool wants_runs;      /* Likewise. The samples of different files are then never merged. */
	struct profile_kind kind;
	uint64_t period_us, slot_us;
	uint64_t total; /* The sum of the default value, without the base. */
	struct excerpt excerpt;
	VECTOR(struct input_file) files;
	VECTOR(struct run) runs;
	VECTOR(struct capture) captures;
	VECTOR(struct recording) recordings; /* A profile that was read has at least one. */
	VECTOR(struct process_facts) processes;
	VECTOR(struct mapping) mappings;
	VECTOR(struct module_status) modules;
	VECTOR(struct function) functions;
	VECTOR(struct frame) frames;
	VECTOR(struct given_frame) given;
	VECTOR(struct location) locations;
	VECTOR(struct stack) stacks;
	VECTOR(struct thread) threads;
	VECTOR(struct label_set) label_sets;
	VECTOR(struct sample) samples;
	VECTOR(struct trace) traces;
	VECTOR(struct stack_usage) extents;
	struct wait_sums waits;
	struct wait_history history;
	uint32_t spaces;          /* How many address spaces have been made. */
	uint32_t hidden_location; /* The location of PC_HIDDEN, once the profile is named. */
	/* One file has several, so that pictures root each stack at its process's name. */
	bool has_several_processes;
	double whole_percent; /* The share of whole stacks. Negative if it is not known. */
	string_list remarks;  /* The notices that the user was given about it. */
	struct pool pool;
	struct child_index stack_index;
	struct map location_index, given_index, thread_index, label_index, sample_index,
		process_index, extent_index;
	struct map last_names; /* From a recording with waits and a tid to the index of a thread. */
};

/*
 * Sets the profile's kind, or checks that `kind` matches that of earlier files. The kind's strings
 * must outlive the profile.
 */
bool profile_accept(struct profile *profile, const struct profile_kind *kind, const char *path,
		    struct error *err);

/*
 * The index of the value called `name`, or of the default value if `name` is null. Returns
 * MAX_VALUES if there is none.
 */
size_t profile_type(const struct profile *profile, const char *name);

/* Each returns the index of an equal item, which it adds if there is none. */
uint32_t profile_location(struct profile *profile, struct location location);
uint32_t profile_marker(struct profile *profile, uint64_t pc);
uint32_t profile_stack(struct profile *profile, uint32_t caller, uint32_t location);
uint32_t profile_thread(struct profile *profile, uint64_t pid, uint64_t tid, const char *name);
uint32_t profile_labels(struct profile *profile, const struct label *labels, size_t count);

/* Empty for NO_LABELS. */
struct label_set profile_label_set(const struct profile *profile, uint32_t labels);

/* The text of the label with this key, or null. */
const char *profile_label_text(const struct profile *profile, uint32_t labels, const char *key);

/* How many hexadecimal digits its address is printed with. */
int profile_address_digits(const struct profile *profile, const struct location *location);

/* A mapping's path in short: its file's name, or all of a region's label. */
const char *profile_module_name(const char *path);

/* A mapping's path. In a base, that of the module which it is compared with. */
const char *profile_compared_path(const struct profile *profile, uint32_t mapping);

const char *profile_marker_name(uint64_t pc);

/* The pc of the marker that is called `name`, or 0. */
uint64_t profile_marker_called(const char *name);

/* The frames come innermost first. Their strings must be from the profile's pool. */
uint32_t profile_given_location(struct profile *profile, struct location location,
				const struct given_frame *frames, size_t count);

/* The same thread of that recording, under the last name that it had there. */
uint32_t profile_last_name(const struct profile *profile, uint32_t recording, uint32_t thread);

/* Widens the steps of a timeline until it reaches that time. */
void profile_reach(struct profile *profile, uint64_t time_us);

void profile_add_sample(struct profile *profile, struct sample sample);

void profile_deinit(struct profile *profile);
