/* Reads the prologues that compilers write for ARM and Thumb. */
#pragma once

#include "heap/frame.h"

/* Fills in the frame from the nearest prologue before `call`, if there is one. */
void prologue_find(const struct module *module, uintptr_t call, bool thumb, struct frame *frame);
