/* Reads the prologues that compilers write for ARM and Thumb. */
#pragma once

#include "heap/frame.h"

/* Fills in the frame from the nearest prologue before `call`, if there is one. It reads no code
 * below `floor`. */
void prologue_find(uintptr_t floor, uintptr_t call, bool thumb, struct frame *frame);
