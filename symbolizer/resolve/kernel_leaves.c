#include "resolve/kernel_leaves.h"

#include <inttypes.h>

#include "profile/kernel.h"

void kernel_leaves_deinit(struct kernel_leaves *leaves)
{
	RELEASE(leaves->sites);
	map_deinit(&leaves->locations);
}

static struct syscall_site site_of(struct kernel_leaves *leaves, const struct unwound_frame *frame,
				   enum mode mode)
{
	while (leaves->sites.count <= frame->address_id)
		(void)PUSH(leaves->sites);

	struct known_site *known = &leaves->sites.at[frame->address_id];

	if (!known->is_known)
		*known = (struct known_site){ true, syscall_site_at(frame->region->code,
								    frame->pc - frame->region->bias,
								    mode) };
	return known->site;
}

/* It has no address, so that one call is one location in every process and build. */
static uint32_t add_leaf(struct kernel_leaves *leaves, struct profile *profile,
			 const struct recording *recording, uint32_t number)
{
	const char *call = syscall_name(recording->machine, number);
	const char *name = call ? pool_format(&profile->pool, "[syscall %s]", call)
			   : number == SYSCALL_UNKNOWN
				   ? pool_intern(&profile->pool, "[syscall]")
				   : pool_format(&profile->pool, "[syscall %" PRIu32 "]", number);

	if (leaves->locations.count == 1)
		leaves->mapping = kernel_add_mapping(profile, recording);
	return profile_given_location(profile, (struct location){ .mapping = leaves->mapping },
				      &(struct given_frame){ .name = name, .system_name = name },
				      1);
}

bool kernel_leaves_find(struct kernel_leaves *leaves, struct profile *profile,
			const struct raw_sample *sample, const struct unwound_frame *frame,
			uint32_t *location)
{
	const struct snapshot *snapshot = sample->snapshot;
	const unsigned machine = sample->recording->machine;
	const enum mode mode = !snapshot ? MODE_UNKNOWN : frame->thumb ? MODE_THUMB : MODE_PLAIN;
	uint32_t number;
	bool is_new;

	if (frame->address_id == NO_ADDRESS_ID || frame->is_return || !frame->region->code ||
	    (snapshot && snapshot->flags & SAMPLE_IN_USER_CODE) ||
	    !syscall_site_judge(site_of(leaves, frame, mode), machine, snapshot, &number))
		return false;

	union map_value *slot = map_insert(&leaves->locations, machine, number, &is_new);

	if (is_new)
		slot->number = add_leaf(leaves, profile, sample->recording, number);
	*location = (uint32_t)slot->number;
	return true;
}
