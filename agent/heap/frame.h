/* Where a function that has made a call keeps its own return address.
 *
 * On ARM this comes from .ARM.exidx, or else from the nearest prologue before the call, which is a
 * guess. It only chooses which stack words are kept. The host finds the callers by itself. */
#pragma once

#include "core/modules.h"

#define FRAME_NO_BASE UINT8_MAX

/* The frame's top is the caller's sp. Slots count down from there, and 0 is none. */
struct frame {
	uint32_t size;     /* From sp to the top, unless alloca has added to it. 0 if unknown. */
	int32_t above_fp;  /* From the frame pointer to the top. */
	uint16_t lr;       /* 0 if nothing is known of the frame. */
	uint16_t fp[2];    /* Where r7 and r11 are saved. */
	uint8_t base;      /* Which of the two is the frame pointer, or FRAME_NO_BASE. */
	bool grows;        /* Its function can move sp, so the frame pointer has the last word. */
	uint8_t call_size; /* Of the call before the address. 0 if it follows none. */
};

/* `pc` is a return address, with its Thumb bit, in a module that is loaded. */
struct frame frame_at(const struct module *module, uintptr_t pc);
