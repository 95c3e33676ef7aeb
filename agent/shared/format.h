/* The numbers of the journal format. docs/file-format.md gives their meaning byte by byte. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * An address in the profiled process. An agent inside that process uses its own word size. Any
 * other recorder, and the host, holds every address in 64 bits.
 */
#ifdef CROSSPROF_AGENT
typedef uintptr_t board_word;
#else
typedef uint64_t board_word;
#endif

/* In a file that is built for speed, this marks a function to be built for size. */
#define SELDOM __attribute__((cold, noinline))

#define JOURNAL_MAGIC "\x89XPROF\r\n"
#define JOURNAL_MAGIC_SIZE 8
#define JOURNAL_VERSION 2
#define JOURNAL_HEADER JOURNAL_MAGIC "\2" /* It includes the version. */
#define JOURNAL_HEADER_SIZE (JOURNAL_MAGIC_SIZE + 1)

/* A finished file is a gperftools profile that carries the journal in lines with this tag. */
#define EMBEDDED_TAG "#[crossprof] "
#define EMBEDDED_ESCAPE '\\'
#define EMBEDDED_ESCAPE_XOR 0x40
/* In gperftools' records, this replaces a pc whose library has since been unloaded. */
#define PPROF_UNPLACED_PC 1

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
	RECORD_HEAP_ROW, /* Version 1 only. */
	RECORD_NOTE,
	RECORD_EVENT,
	RECORD_TEXT,
	RECORD_SCOPE,
	RECORD_TOTALS,
	RECORD_PROCESS_NAME,
	RECORD_KERNEL_SYMBOL,
	RECORD_STOP,
	RECORD_INVALID_ACCESS,
	RECORD_STACK,
	RECORD_WAIT_END,
	RECORD_THREAD_TIME,
	RECORD_HOLDER,
	RECORD_WAIT_AGAIN,
};

/* The optional parts of a sample. */
enum sample_part {
	PART_END, /* The snapshot, if there is one, fills the rest of the record. */
	PART_VALUES,
	PART_LABELS,
	PART_KERNEL_CHAIN,
	PART_SYSTEM_CALL,
	PART_VECTOR_BYTES,
};

/* The events of the two agents. Version 1 has these numbers where version 2 has names. */
enum sampling_clock {
	SAMPLING_CPU = 1,
	SAMPLING_WALL,
	SAMPLING_HEAP,
	SAMPLING_USER,
};

#define LABEL_LEAK "leak"
#define LABEL_LEAK_DIRECT "direct"
#define LABEL_LEAK_INDIRECT "indirect"
#define LABEL_SOURCE "source"
#define LABEL_SOURCE_MMAP "mmap"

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
	MODULE_IS_UNREAD_FILE = 8, /* The recorder has not read its ELF headers. */
	MODULE_REPEATS_IMAGE = 16,
};

enum sample_flag {
	SAMPLE_THUMB = 1,
	SAMPLE_FRESH = 2,          /* Shares no word with an earlier sample. */
	SAMPLE_CUT_BYTES = 4,      /* The scan ended at CPUPROFILE_STACK_BYTES. */
	SAMPLE_CUT_WORDS = 8,      /* The scan ended at CPUPROFILE_STACK_WORDS. */
	SAMPLE_OTHER_STACK = 16,   /* On a coroutine's stack or an alternate signal stack. */
	SAMPLE_UNPLACED = 32,      /* The pc's code was unloaded before it could be identified. */
	SAMPLE_NO_STATUS = 64,     /* SAMPLE_THUMB and the condition flags are unknown. */
	SAMPLE_IN_USER_CODE = 128, /* No kernel time is in it. The event user-clock implies this. */
	SAMPLE_COPY_FULL = 256,    /* The stack goes on beyond the most that one copy can hold. */
	SAMPLE_COPY_SHORT = 512,   /* The kernel's copy ended at a page that was not in memory. */
	SAMPLE_AT_ALLOCATOR = 1024,  /* Its pc is at a call to the allocator, as in a heap dump. */
	SAMPLE_ALL_OF_STACK = 2048,  /* It is from shared/thread_stack.h, and has that coding. */
	SAMPLE_UNREADABLE = 4096,    /* Some or all of the stack's memory could not be read. */
	SAMPLE_NOT_BY_RETURN = 8192, /* Its pc is in no code, and was not popped off the stack. */
	SAMPLE_NEW_HISTORY = 16384,  /* The history of words is emptied before it. */
};

enum loss_reason {
	LOSS_BUFFER_FULL,
	LOSS_SIGNAL_BLOCKED,
	LOSS_NO_TIMER,
	LOSS_FILTERED,
	LOSS_KERNEL,       /* Kernel time, which the user-time clock does not count. */
	LOSS_NEW_THREAD,   /* Before the thread was found. */
	LOSS_ENDED_THREAD, /* The thread ended before it was found, or since its last sample. */
	LOSS_STARVED,      /* Real-time threads kept the service thread from running. */
	LOSS_SIGNAL_TAKEN,
	LOSS_IN_AGENT, /* The thread waited for an agent, which had blocked its signals. */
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

#define JOURNAL_CONTEXTS 256
#define JOURNAL_MAX_PROCESSES (1u << 20)
#define JOURNAL_MAX_LABELS 16
#define JOURNAL_MAX_KERNEL_DEPTH 512
#define JOURNAL_MAX_NAME 64 /* The longest event name, thread name or label text. */
#define JOURNAL_MAX_WORDS 65536
#define JOURNAL_MAX_PAYLOAD (2u << 20)
#define JOURNAL_MAX_IMAGE 16384
#define JOURNAL_MAX_BUILD_ID 64
