#include "recorder/crash_caps.h"

#include "core/sys.h"
#include "core/text.h"

/* A program that has its share replaces its own files, with pauses that double. */
#define FIRST_PAUSE_US SECONDS(1)
#define LONGEST_PAUSE_US SECONDS(3600)
/* Any other replaces those of others. That is limited too, as a loop can change its name. */
#define OTHERS_PAUSE_US SECONDS(600)
#define LEAST_OTHERS_BURST 16

/* A program's share of the caps, in bytes. Each file counts for at least its part of the total. */
static uint64_t weight_of(struct crash_caps caps, const struct crash_file *file)
{
	const uint32_t least = caps.bytes / caps.files + 1;

	return file->size > least ? file->size : least;
}

static bool belongs_to(const struct crash_file *file, const char *program)
{
	return !file->is_doomed && text_equal(file->program, program);
}

static uint64_t share_of(struct crash_caps caps, const struct crash_folder *folder,
			 const char *program)
{
	uint64_t share = 0;

	for (size_t i = 0; i < folder->count; i++)
		if (belongs_to(&folder->files[i], program))
			share += weight_of(caps, &folder->files[i]);
	return share;
}

/* The oldest file of the program with the largest share, or null. */
static struct crash_file *find_greediest(struct crash_caps caps, const struct crash_folder *folder,
					 uint64_t *largest)
{
	struct crash_file *found = NULL;

	*largest = 0;
	for (struct crash_file *at = folder->files; at < folder->files + folder->count; at++) {
		if (at->is_doomed)
			continue;

		const uint64_t share = found && belongs_to(at, found->program)
					       ? *largest
					       : share_of(caps, folder, at->program);

		if (!found || share > *largest ||
		    (share == *largest && at->unix_time_us < found->unix_time_us)) {
			found = at;
			*largest = share;
		}
	}
	return found;
}

/* A program's first crash often explains the later ones, so it goes last. */
static struct crash_file *choose_among(const struct crash_folder *folder, const char *program)
{
	struct crash_file *first = NULL, *second = NULL;

	for (struct crash_file *at = folder->files; at < folder->files + folder->count; at++) {
		if (!belongs_to(at, program))
			continue;
		if (!first || at->unix_time_us < first->unix_time_us) {
			second = first;
			first = at;
		} else if (!second || at->unix_time_us < second->unix_time_us) {
			second = at;
		}
	}
	return second ?: first;
}

static bool fits(struct crash_caps caps, const struct crash_folder *folder, uint64_t bytes)
{
	size_t files = 1;

	for (size_t i = 0; i < folder->count; i++) {
		files += !folder->files[i].is_doomed;
		bytes += folder->files[i].is_doomed ? 0 : folder->files[i].size;
	}
	return files <= caps.files && bytes <= caps.bytes;
}

static bool may_replace_own(struct crash_memory *memory, uint64_t now_us)
{
	if (now_us < memory->own_next_us)
		return false;
	if (!memory->own_pause_us || now_us - memory->own_next_us > LONGEST_PAUSE_US)
		memory->own_pause_us = FIRST_PAUSE_US;
	else if ((memory->own_pause_us *= 2) > LONGEST_PAUSE_US)
		memory->own_pause_us = LONGEST_PAUSE_US;
	memory->own_next_us = now_us + memory->own_pause_us;
	return true;
}

static bool may_replace_others(struct crash_caps caps, struct crash_memory *memory, uint64_t now_us)
{
	const uint32_t burst = caps.files > LEAST_OTHERS_BURST ? caps.files : LEAST_OTHERS_BURST;

	if (memory->others_spent_until_us < now_us)
		memory->others_spent_until_us = now_us;
	if (memory->others_spent_until_us - now_us >= burst * OTHERS_PAUSE_US)
		return false;
	memory->others_spent_until_us += OTHERS_PAUSE_US;
	return true;
}

bool crash_caps_admit(struct crash_caps caps, struct crash_folder *folder,
		      const struct crash_file *file, struct crash_memory *memory, uint64_t now_us)
{
	if (fits(caps, folder, file->size))
		return true;

	const uint64_t own = share_of(caps, folder, file->program);
	uint64_t largest;

	find_greediest(caps, folder, &largest);

	const bool has_its_share = own && own + weight_of(caps, file) >= largest;

	if (!memory || !(has_its_share ? may_replace_own(memory, now_us)
				       : may_replace_others(caps, memory, now_us)))
		return false;
	while (!fits(caps, folder, file->size)) {
		const struct crash_file *greediest = find_greediest(caps, folder, &largest);
		struct crash_file *victim =
			has_its_share ? choose_among(folder, file->program) : NULL;

		if (!victim && greediest)
			victim = choose_among(folder, greediest->program);
		if (!victim)
			return false;
		victim->is_doomed = true;
	}
	return true;
}
