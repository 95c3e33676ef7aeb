/* Reads the notes of a little-endian Linux core of ARM, aarch64 or x86-64. Freestanding. */
#pragma once

#include "shared/crash_records.h"
#include "shared/snapshot.h"

enum core_note_type {
	CORE_NOTE_OTHER = 0,
	CORE_NOTE_THREAD = 1, /* NT_PRSTATUS. The first is that of the thread that crashed. */
	CORE_NOTE_PROCESS = 3,
	CORE_NOTE_AUXV = 6,
	CORE_NOTE_SVE = 0x405, /* It belongs to the last thread. */
	CORE_NOTE_FILES = 0x46494c45,
	CORE_NOTE_SIGNAL = 0x53494749,
};

#define CORE_NOTE_HEAD 12 /* Three 32-bit numbers: the sizes of name and data, and the type. */

struct core_note {
	uint32_t type; /* enum core_note_type, or any other number. */
	struct wire_bytes data;
};

/* Returns false at the end, or at a note that is cut. The note points into the input. */
bool core_note_next(struct wire_in *in, struct core_note *note);

/* 4 or 8, or 0 for a machine whose cores cannot be read. */
unsigned core_word_size(unsigned machine);

/* Each of the rest returns false if the note's data is too short. */

/* Fills in all of the snapshot, its thread id included. The registers are not yet sifted. */
bool core_thread_get(unsigned machine, struct wire_bytes data, struct snapshot *snapshot,
		     uint32_t *signal);

/* Sets the snapshot's vector length. */
bool core_sve_get(struct wire_bytes data, struct snapshot *snapshot);

struct core_process {
	uint32_t pid, parent;
	char name[17];
};

bool core_process_get(unsigned machine, struct wire_bytes data, struct core_process *process);

/* As stop_record_set_signal. */
bool core_signal_get(unsigned machine, struct wire_bytes data, struct stop_record *record);
