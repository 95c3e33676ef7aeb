/* Frames of x86-64 code that no table describes. There is no decoder, so these go by byte patterns,
 * and give no rule where a pattern leaves doubt. */
#pragma once

#include "unwind/methods.h"

#define X86_ENDBR64 0xfa1e0ff3

unwind_method x86_by_known_code, x86_by_frame_pointer;
