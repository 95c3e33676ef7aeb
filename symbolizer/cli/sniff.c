#include "cli/sniff.h"

#include "base/compression.h"
#include "base/lines.h"
#include "elf/file.h"
#include "profile/journal.h"

/* zstd yields nothing until it has a whole block, of up to 128 KiB. Zeros pack so well that less is
 * tried first. */
#define FIRST_TRY 1024
#define LAST_TRY (256 << 10)
#define ENOUGH_BYTES 256

bool sniff_is_core(struct bytes start)
{
	return start.size >= SNIFF_CORE_BYTES && elf_has_magic(start) &&
	       start.data[EI_NIDENT + (start.data[EI_DATA] == ELFDATA2MSB)] == ET_CORE &&
	       !start.data[EI_NIDENT + (start.data[EI_DATA] != ELFDATA2MSB)];
}

static bool is_plainly_one(struct bytes start)
{
	return sniff_is_core(start) || journal_starts_with_event(start, EVENT_BACKTRACE);
}

static bool unpacks_to_one(enum compression compression, struct bytes contents)
{
	byte_buffer plain = { 0 };
	struct error ignored;

	for (size_t size = FIRST_TRY; size <= LAST_TRY && plain.count < ENOUGH_BYTES; size *= 4) {
		plain.count = 0;
		decompress(compression, (struct bytes){ contents.data, MIN(size, contents.size) },
			   &plain, &ignored);
	}

	const bool is_one = is_plainly_one((struct bytes){ plain.at, plain.count });

	RELEASE(plain);
	return is_one;
}

bool sniff_has_backtraces(struct bytes contents)
{
	static const char *const magics[] = {
		[COMPRESSION_ZLIB] = "\x1f\x8b",
		[COMPRESSION_ZSTD] = "\x28\xb5\x2f\xfd",
		[COMPRESSION_XZ] = "\3757zXZ",
	};

	for (size_t i = 0; i < COUNT_OF(magics); i++)
		if (bytes_start_with(contents, magics[i]))
			return unpacks_to_one((enum compression)i, contents);
	return is_plainly_one(contents);
}
