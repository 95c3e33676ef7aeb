#include "resolve/builds.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "profile/processes.h"

#define MARK_LENGTH 8
#define UNKNOWN_BUILD "unknown"
#define HEX_DIGITS "0123456789abcdef"

const char *builds_identify(const struct mapping *mapping, const struct module_files *files,
			    struct pool *pool)
{
	const struct elf_file *file = files->binary ? files->binary : files->debug;
	const uint64_t size = mapping->end - mapping->start;
	const uint64_t layout[] = { mapping->inode, mapping->offset, size };
	uint32_t number = mapping->fingerprint;

	if (mapping->build_id.size)
		return pool_intern(pool, hex_of(pool, mapping->build_id));
	if (file && file->build_id.size && files->verdict.identity != IDENTITY_MISMATCHED)
		return pool_intern(pool, hex_of(pool, file->build_id));
	if (!mapping->has_fingerprint &&
	    !(file &&
	      identity_fingerprint(file, identity_segment(file, mapping->offset, size), &number)))
		number = (uint32_t)hash_bytes(layout, sizeof(layout));
	return pool_format(pool, "%08" PRIx32, number);
}

static struct bytes build_id_at(const struct profile *profile, const struct location *location)
{
	return location->mapping == NO_MAPPING ? (struct bytes){ 0 }
					       : profile->mappings.at[location->mapping].build_id;
}

/* Where the +0x of MODULE+0xOFFSET is, or null. The offset may be followed by @BUILD. */
static const char *find_offset(const char *name)
{
	const char *plus = strrchr(name, '+');

	if (!plus || plus == name || !starts_with(plus, "+0x"))
		return NULL;

	const char *digits = plus + strlen("+0x"), *end = digits + strspn(digits, HEX_DIGITS);
	bool is_marked = *end == '@' && end[1] &&
			 (!end[1 + strspn(end + 1, HEX_DIGITS)] || !strcmp(end + 1, UNKNOWN_BUILD));

	return end > digits && (!*end || is_marked) ? plus : NULL;
}

uint32_t builds_add_unnamed(struct functions *functions, const char *address,
			    const struct location *location)
{
	struct profile *profile = functions->profile;
	const char *build = find_offset(address) ? location->build : NULL;
	/* profile.proto has no other place for what stands in for a build id. */
	const char *system_name = !build || build_id_at(profile, location).size
					  ? address
					  : pool_format(&profile->pool, "%s@%s", address, build);
	uint32_t index = functions_add(
		functions,
		&(struct function_key){ .brief = address, .signature = address, .build_id = build },
		system_name);

	profile->functions.at[index].unnamed = true;
	return index;
}

static bool is_bare_address(const char *name)
{
	return starts_with(name, "0x") && name[2] && !name[2 + strspn(name + 2, HEX_DIGITS)];
}

const char *builds_read_unnamed(struct profile *profile, struct location *location,
				const struct given_frame *frame)
{
	const char *offset = find_offset(frame->name), *other = find_offset(frame->system_name);
	const char *mark = other ? strchr(other, '@') : NULL;
	const struct bytes id = build_id_at(profile, location);

	if (!location->build && id.size)
		location->build = pool_intern(&profile->pool, hex_of(&profile->pool, id));
	if (!offset)
		return is_bare_address(frame->name) ? frame->name : NULL;
	if (!location->build)
		location->build = pool_intern(&profile->pool, mark ? mark + 1 : UNKNOWN_BUILD);
	return pool_intern_bytes(&profile->pool, frame->name,
				 (size_t)(offset - frame->name) + strcspn(offset, "@"));
}

static const char *shortened(struct pool *pool, const char *build)
{
	return pool_intern_bytes(pool, build, strnlen(build, MARK_LENGTH));
}

/* Returns the set of short forms that stand for several builds, as with ids that count up. */
static struct map find_unclear_marks(struct profile *profile)
{
	struct map first = { 0 }, unclear = { 0 };
	const char *last = NULL;

	EACH (location, profile->locations) {
		if (!location->build || location->build == last)
			continue;
		last = location->build;

		const char *mark = shortened(&profile->pool, last);
		union map_value *seen = map_slot(&first, (uintptr_t)mark, 0);

		seen->pointer = seen->pointer ? seen->pointer : (void *)last;
		if (seen->pointer != last)
			map_add(&unclear, (uintptr_t)mark, 0);
	}
	map_deinit(&first);
	return unclear;
}

static const char *mark_of(struct pool *pool, const struct map *unclear, const char *build)
{
	const char *mark = shortened(pool, build);

	return map_find(unclear, (uintptr_t)mark, 0) ? build : mark;
}

static const char *module_in(struct pool *pool, const char *address)
{
	return pool_intern_bytes(pool, address, (size_t)(strrchr(address, '+') - address));
}

void builds_mark_functions(struct functions *functions, struct notices *notices)
{
	struct profile *profile = functions->profile;
	struct pool *pool = &profile->pool;
	struct map seen = { 0 }, builds = { 0 }, unclear = find_unclear_marks(profile);

	EACH (key, functions->keys) {
		const char *module = key->build_id ? module_in(pool, key->brief) : NULL;

		if (module && map_add(&seen, (uintptr_t)module, (uintptr_t)key->build_id) &&
		    ++map_slot(&builds, (uintptr_t)module, 0)->number == 2)
			notice(notices,
			       "%s: its unnamed code is from builds that are not known to be the "
			       "same, so their offsets are kept apart, as %s+0xADDRESS@BUILD. To "
			       "compare functions by name, give each build unstripped",
			       module, module);
	}
	EACH (key, functions->keys)
		if (key->build_id &&
		    map_get(&builds, (uintptr_t)module_in(pool, key->brief), 0).number > 1)
			profile->functions.at[key - functions->keys.at].name = pool_format(
				pool, "%s@%s", key->brief, mark_of(pool, &unclear, key->build_id));
	map_deinit(&seen);
	map_deinit(&builds);
	map_deinit(&unclear);
}

void builds_mark_locations(struct profile *profile)
{
	struct map first = { 0 }, shared = { 0 };

	/* One recording holds several builds if it was written from a report on several. */
	if (profile->recordings.count < 2 && !profile->given.count)
		return;

	struct map unclear = find_unclear_marks(profile);

	for (int pass = 0; pass < 2; pass++) {
		EACH (frame, profile->frames) {
			struct location *location = &profile->locations.at[frame->location];
			const uintptr_t name =
				(uintptr_t)profile->functions.at[frame->function].name;

			if (!location->build)
				continue;

			const uint64_t address = location_shown_address(profile, location);
			union map_value *seen = map_slot(&first, address, name);

			seen->pointer = seen->pointer ? seen->pointer : (void *)location->build;
			if (seen->pointer != location->build)
				map_add(&shared, address, name);
			if (pass && map_find(&shared, address, name))
				location->build_mark =
					mark_of(&profile->pool, &unclear, location->build);
		}
	}
	map_deinit(&first);
	map_deinit(&shared);
	map_deinit(&unclear);
}
