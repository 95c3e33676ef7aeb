#include "cli/sniff.h"

#include "base/compression.h"
#include "coredump/unpack.h"
#include "profile/journal.h"

static bool check_start(void *is_one, struct bytes start)
{
	*(bool *)is_one = journal_starts_with_event(start, EVENT_BACKTRACE);
	return false;
}

bool sniff_has_backtraces(struct bytes contents)
{
	bool is_one = core_has_magic(contents);

	if (!is_one)
		decompress_start(contents, check_start, &is_one);
	return is_one;
}
