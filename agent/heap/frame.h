/* Where a function that has made a call keeps its own return address.
 *
 * This can be a guess. It only chooses which stack words are kept, and the host finds the callers
 * by itself. */
#pragma once

#include "core/modules.h"

#define FRAME_NO_BASE UINT8_MAX

/* The frame's top is the caller's sp. Slots are offsets down from there, and 0 means none. */
struct frame {
	uint32_t size;     /* From sp to the top, unless alloca has added to it. 0 if unknown. */
	int32_t above_fp;  /* From the frame pointer to the top. */
	uint32_t lr;       /* 0 if nothing is known of the frame. */
	uint32_t fp[2];    /* Where MACHINE_FRAME_POINTERS are saved. */
	uint8_t base;      /* Which of the two is the frame pointer, or FRAME_NO_BASE. */
	uint8_t call_size; /* The length of the call before the address, or 0 if there is none. */
	bool grows : 1;    /* Its function can move sp, so use the frame pointer. */
	bool is_measured : 1;  /* Any space beyond `size` comes from alloca. */
	bool is_outermost : 1; /* The thread began here. */
};

/* `pc` is a return address, with its Thumb bit, in a module that is loaded. Each processor's
 * frame.c defines this. */
struct frame frame_at(const struct module *module, uintptr_t pc);

/*
 * Fills in all but `call_size`. Returns false if no entry covers `pc`. If a struct frame cannot
 * express the entry's rule, the layout stays unknown.
 */
bool frame_from_eh_frame(const struct module *module, uintptr_t pc, struct frame *frame);
