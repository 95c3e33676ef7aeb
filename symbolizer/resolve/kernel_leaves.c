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

uint32_t kernel_leaves_named(struct kernel_leaves *leaves, struct profile *profile,
			     const struct recording *recording, const char *name)
{
	if (!leaves->mapping)
		leaves->mapping = kernel_add_mapping(profile, recording) + 1;
	return kernel_add_named(profile, leaves->mapping - 1, name);
}

uint32_t kernel_leaves_of_call(struct kernel_leaves *leaves, struct profile *profile,
			       const struct recording *recording, uint32_t number)
{
	bool is_new;
	union map_value *slot = map_insert(&leaves->locations, recording->machine, number, &is_new);

	if (!is_new)
		return (uint32_t)slot->number;

	const char *call = syscall_name(recording->machine, number);
	const char *name = call ? pool_format(&profile->pool, "[syscall %s]", call)
			   : number == SYSCALL_UNKNOWN
				   ? pool_intern(&profile->pool, "[syscall]")
				   : pool_format(&profile->pool, "[syscall %" PRIu32 "]", number);

	slot->number = kernel_leaves_named(leaves, profile, recording, name);
	return (uint32_t)slot->number;
}

bool kernel_leaves_site(struct kernel_leaves *leaves, const struct raw_sample *sample,
			const struct unwound_frame *frame, struct syscall_site *site)
{
	const enum mode mode = !sample->snapshot ? MODE_UNKNOWN
			       : frame->thumb    ? MODE_THUMB
						 : MODE_PLAIN;

	if (frame->address_id == NO_ADDRESS_ID || frame->is_return || !frame->region->code)
		return false;
	*site = site_of(leaves, frame, mode);
	return true;
}

bool kernel_leaves_find(struct kernel_leaves *leaves, struct profile *profile,
			const struct raw_sample *sample, const struct unwound_frame *frame,
			uint32_t *location)
{
	const struct snapshot *snapshot = sample->snapshot;
	struct syscall_site site;
	uint32_t number;

	if ((snapshot && snapshot->flags & SAMPLE_IN_USER_CODE) ||
	    !kernel_leaves_site(leaves, sample, frame, &site) ||
	    !syscall_site_judge(site, sample->recording->machine, snapshot, &number))
		return false;
	*location = kernel_leaves_of_call(leaves, profile, sample->recording, number);
	return true;
}
