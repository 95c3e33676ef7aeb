/* Where a function that has made a call keeps its own return address.
 *
 * This can be a guess. It only chooses which stack words are kept, and the host finds the callers
 * by itself. */
#pragma once

#include "core/modules.h"

#define FRAME_NO_BASE UINT8_MAX

/* The frame's top is the caller's sp. Slots count down from there, and 0 is none. */
struct frame {
	uint32_t size;     /* From sp to the top, unless alloca has added to it. 0 if unknown. */
	int32_t above_fp;  /* From the frame pointer to the top. */
	uint32_t lr;       /* 0 if nothing is known of the frame. */
	uint32_t fp[2];    /* Where MACHINE_FRAME_POINTERS are saved. */
	uint8_t base;      /* Which of the two is the frame pointer, or FRAME_NO_BASE. */
	uint8_t call_size; /* How far back the call before the address is. 0 if it follows none. */
	bool grows : 1;    /* Its function can move sp, so the frame pointer has the last word. */
	bool is_measured : 1;  /* Whatever it takes beyond `size` is alloca's. */
	bool is_outermost : 1; /* The thread began here. */
};

/* `pc` is a return address, with its Thumb bit, in a module that is loaded. Each processor's
 * frame.c defines this. */
struct frame frame_at(const struct module *module, uintptr_t pc);

/* Fills in all but `call_size`. False if no entry covers `pc`. An entry that says more than a
 * struct frame can hold leaves it as it is. */
bool frame_from_eh_frame(const struct module *module, uintptr_t pc, struct frame *frame);
