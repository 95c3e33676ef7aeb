/* An invalid access in words, as for report/stop_words.h. */
#pragma once

#include "report/stops.h"

/* Such as "use after free". */
const char *access_kind_name(const struct invalid_access_record *access);

/* Such as "write", or "found at free". */
const char *access_way_name(const struct invalid_access_record *access);

/* What the stack of the thread that was stopped shows, such as "Written". */
const char *access_deed(const struct invalid_access_record *access);

/* From the block's start to the address. There must be a block. */
static inline int64_t access_offset(const struct invalid_access_record *access)
{
	return (int64_t)(access->address - access->block);
}

void access_describe(const struct stop *stop, string_list *lines, struct pool *pool);
