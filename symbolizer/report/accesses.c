#include "report/accesses.h"

#include <inttypes.h>

#include "report/trace_print.h"

static const struct way {
	const char *name, *subject, *deed, *remark;
} ways[] = {
	[ACCESS_READ_OR_WRITE] = { "read or write", "a read or write at", "Accessed", NULL },
	[ACCESS_READ] = { "read", "a read at", "Read", NULL },
	[ACCESS_WRITE] = { "write", "a write at", "Written", NULL },
	[ACCESS_BY_CALL] = { "call", "a free or realloc of", "Called", NULL },
	[ACCESS_FOUND_AT_FREE] = { "found at free", "a write at", "Found as it was freed",
				   "It was found only when the block was freed, so the first stack "
				   "is "
				   "that of the free, not of the write." },
	[ACCESS_FOUND_AT_EXIT] = { "found at exit", "a write at", "Found at exit",
				   "It was found only at exit, so the first stack is that of the "
				   "exit, not of the write." },
};

static const struct way *way_of(const struct invalid_access_record *access)
{
	return &ways[access->way < COUNT_OF(ways) ? access->way : ACCESS_READ_OR_WRITE];
}

const char *access_kind_name(const struct invalid_access_record *access)
{
	static const char *const names[] = {
		[INVALID_USE_AFTER_FREE] = "use after free",
		[INVALID_OVERFLOW] = "overflow",
		[INVALID_UNDERFLOW] = "underflow",
		[INVALID_DOUBLE_FREE] = "double free",
		[INVALID_FREE] = "invalid free",
	};

	return access->kind && access->kind < COUNT_OF(names) ? names[access->kind] : "unknown";
}

const char *access_way_name(const struct invalid_access_record *access)
{
	return way_of(access)->name;
}

const char *access_deed(const struct invalid_access_record *access)
{
	return access->kind == INVALID_DOUBLE_FREE ? "Freed again" : way_of(access)->deed;
}

static const char *bytes_text(uint64_t count, struct pool *pool)
{
	return pool_format(pool, "%" PRIu64 " byte%s", count, count == 1 ? "" : "s");
}

static const char *position_text(const struct invalid_access_record *access, struct pool *pool)
{
	const uint64_t offset = access->address - access->block;

	if (access->address < access->block)
		return pool_format(pool, "%s before its start", bytes_text(-offset, pool));
	if (!offset && (access->size || access->way == ACCESS_BY_CALL))
		return "its start";
	return offset < access->size ? pool_format(pool, "%s inside it", bytes_text(offset, pool))
				     : pool_format(pool, "%s past its end",
						   bytes_text(offset - access->size, pool));
}

void access_describe(const struct stop *stop, string_list *lines, struct pool *pool)
{
	const struct invalid_access_record *access = &stop->recording->stop.access;
	const bool was_freed =
		access->kind == INVALID_USE_AFTER_FREE || access->kind == INVALID_DOUBLE_FREE;

	*PUSH(*lines) = pool_format(pool, "Error: %s, by %s %s",
				    access->kind < INVALID_UNKNOWN ? access_kind_name(access)
								   : "an access to the guard pages",
				    way_of(access)->subject,
				    trace_address(stop->recording, access->address, pool));
	if (!access->block) {
		*PUSH(*lines) = "No one block can be blamed for it.";
		return;
	}
	*PUSH(*lines) = pool_format(pool, "Block: %s at %s", bytes_text(access->size, pool),
				    trace_address(stop->recording, access->block, pool));
	*PUSH(*lines) = pool_format(pool, "Offset: %" PRId64 ", which is %s", access_offset(access),
				    position_text(access, pool));
	if (way_of(access)->remark)
		*PUSH(*lines) = way_of(access)->remark;
	if (!stop->allocation)
		*PUSH(*lines) = "The stack of its allocation is not in the file.";
	if (was_freed && !stop->release)
		*PUSH(*lines) = "The stack that freed it is not in the file.";
}
