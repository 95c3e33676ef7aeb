#include "profile/addresses.h"

#include <ctype.h>
#include <string.h>

#include "base/lines.h"
#include "profile/maps.h"

static const char *find_address(const char *line)
{
	for (const char *at = line; (at = strcasestr(at, "0x")); at++)
		if ((at == line || !isalnum((unsigned char)at[-1])) &&
		    isxdigit((unsigned char)at[2]))
			return at;
	return NULL;
}

void addresses_read(const struct reading *reading, struct bytes text, struct mapping program)
{
	struct profile *profile = reading->profile;
	struct line_reader lines = { .rest = text };
	struct error unused;

	profile_accept(profile, &kind_cpu, "-", &unused);

	struct recording *recording = PUSH(profile->recordings);
	struct space space = space_of(profile, recording);

	*recording = (struct recording){ .path = "-", .period_us = 1 };
	recording->machine =
		maps_read(profile, without_byte_order_mark(text), reading->program, &space);
	if (!space.list.count && program.path)
		space_load(&space, profile, program);
	for (const char *line; (line = line_next_shown(&lines));) {
		const char *address = find_address(line);

		if (address)
			reading->take(reading->arg,
				      &(struct raw_sample){
					      .recording = recording,
					      .space = &space,
					      .thread = profile_thread(profile, 0, 0, ""),
					      .periods = 1,
					      .pcs = &(uint64_t){ strtoull(address, NULL, 16) },
					      .depth = 1 });
	}
	RELEASE(lines.buffer);
	space_deinit(&space);
}
