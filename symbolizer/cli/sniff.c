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
	enum compression compression;
	struct error ignored;
	bool is_one = false;

	if (core_has_magic(contents))
		return true;
	if (compression_of(contents, &compression))
		decompress_in_pieces(compression, contents, check_start, &is_one, &ignored);
	else
		check_start(&is_one, contents);
	return is_one;
}
