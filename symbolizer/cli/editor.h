/* Reads commands from standard input. On a terminal, with libedit, it has history and completion.
 */
#pragma once

#include "base/memory.h"

struct editor;

/* Tab completes the first word from `commands`, and any other from `names`. All three must outlive
 * the editor. */
struct editor *editor_open(const char *prompt, const string_list *commands,
			   const string_list *names);

/* The next line, which lasts until the next call. Null at the end of the input. */
const char *editor_read(struct editor *editor);

void editor_close(struct editor *editor);
