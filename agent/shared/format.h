/* The numbers of the journal format. docs/file-format.md gives their meaning byte by byte. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An address on the board. The host holds every board's in 64 bits. */
#ifdef CROSSPROF_AGENT
typedef uintptr_t board_word;
#else
typedef uint64_t board_word;
#endif

#define JOURNAL_MAGIC "\x89XPROF\r\n"
#define JOURNAL_MAGIC_SIZE 8
#define JOURNAL_VERSION 1
#define JOURNAL_HEADER JOURNAL_MAGIC "\1" /* With the version. */
#define JOURNAL_HEADER_SIZE (JOURNAL_MAGIC_SIZE + 1)

/* A finished file is a gperftools profile that carries the journal in lines with this tag. */
#define WRAPPER_TAG "#[crossprof] "
#define WRAPPER_ESCAPE '\\'
#define WRAPPER_ESCAPE_XOR 0x40
/* Stands in gperftools' records for a pc whose library has since been unloaded. */
#define WRAPPER_UNPLACED_PC 1

enum record_type {
	RECORD_PROCESS = 1,
	RECORD_MODULE,
	RECORD_UNLOAD,
	RECORD_THREAD,
	RECORD_SAMPLE,
	RECORD_LOSS,
	RECORD_CLOCK,
	RECORD_END,
	RECORD_HEAP,
	RECORD_HEAP_ROW,
	RECORD_NOTE,
};

enum sampling_clock {
	SAMPLING_CPU = 1,
	SAMPLING_WALL,
	SAMPLING_HEAP,
	SAMPLING_USER,
};

/* What a row of a heap dump counts. */
enum row_kind {
	ROW_ALL,
	ROW_DIRECT_LEAKS,
	ROW_INDIRECT_LEAKS,
	ROW_KINDS,
};

enum module_flag {
	MODULE_IS_PROGRAM = 1,
	MODULE_HAS_VADDR = 2,
	MODULE_HAS_FINGERPRINT = 4,
};

enum sample_flag {
	SAMPLE_THUMB = 1,
	SAMPLE_FRESH = 2,        /* Shares no word with an earlier sample. */
	SAMPLE_CUT_BYTES = 4,    /* The scan ended at CPUPROFILE_STACK_BYTES. */
	SAMPLE_CUT_WORDS = 8,    /* The scan ended at CPUPROFILE_STACK_WORDS. */
	SAMPLE_OTHER_STACK = 16, /* On a coroutine's stack or an alternate signal stack. */
	SAMPLE_UNPLACED = 32,    /* The pc's code was unloaded before it could be identified. */
};

enum loss_reason {
	LOSS_BUFFER_FULL,
	LOSS_SIGNAL_BLOCKED,
	LOSS_NO_TIMER,
	LOSS_FILTERED,
	LOSS_KERNEL,       /* The clock of user time does not count it. */
	LOSS_NEW_THREAD,   /* Before the thread was found. */
	LOSS_ENDED_THREAD, /* The thread ended before it was found, or since its last sample. */
	LOSS_STARVED,      /* Real-time threads kept the service thread from running. */
	LOSS_SIGNAL_TAKEN,
	LOSS_REASONS,
};

/* What else the reader should know of a recording. */
enum note_kind {
	NOTE_NO_EXIT,
	NOTE_LEFT_LAST_THREAD,
	NOTE_LEFT_FOR_BROADCAST,
	NOTE_OWN_FILTER,
	NOTE_REAL_TIME,
	NOTE_CROWDED,
	NOTE_TOO_MANY_MODULES,
	NOTE_DEEP_BINDING,
	NOTE_NO_VERDICT,
	NOTE_KINDS,
};

#define JOURNAL_CONTEXTS 16
#define JOURNAL_MAX_WORDS 65536
#define JOURNAL_MAX_PAYLOAD (2u << 20)
#define JOURNAL_MAX_IMAGE 16384
#define JOURNAL_MAX_BUILD_ID 64
