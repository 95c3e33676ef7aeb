/* The lines in which crash handlers, debuggers and the kernel print a frame. */
#pragma once

#include "addr2line/query.h"

/* Any text may come before the frame, as a log adds it. Returns false if the line is no frame. */
bool log_frame_parse(const char *line, struct pool *pool, struct address_query *query);
