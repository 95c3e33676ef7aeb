/* Turns a core into a crash file, which has its threads' stacks and none of its data. */
#pragma once

#include "coredump/unpack.h"

/* `contents` is accepted by core_has_magic(). `program` is the path of the user's PROGRAM, or null.
 * The caller releases `journal`. Partial damage becomes a notice. */
bool core_convert(const char *path, struct bytes contents, const char *program,
		  byte_buffer *journal, struct notices *notices, struct error *err);
