#include "resolve/functions.h"

#include "base/text.h"

/* What a name gains, step by step, for as long as another function shares it. */
enum detail {
	DETAIL_SIGNATURE,
	DETAIL_LIBRARY,
	DETAIL_FILE,
	DETAIL_FILE_PATH,
	DETAIL_LINE,
	DETAIL_LIBRARY_PATH,
	DETAILS,
};

static const char *intern_optional(struct pool *pool, const char *text)
{
	return text ? pool_intern(pool, text) : NULL;
}

uint32_t functions_add(struct functions *functions, const struct function_key *wanted,
		       const char *system_name)
{
	struct profile *profile = functions->profile;
	struct function_key key = *wanted;

	key.library = intern_optional(&profile->pool, key.library);
	key.file = intern_optional(&profile->pool, key.file);

	const void *parts[] = { key.signature, key.library, key.file };
	union map_value *slot =
		map_slot(&functions->index,
			 (uintptr_t)pool_intern_bytes(&profile->pool, parts, sizeof(parts)),
			 (uint64_t)key.build << 33 | (uint64_t)key.line << 1 | key.inlined);

	if (!slot->number) {
		*PUSH(functions->keys) = key;
		*PUSH(profile->functions) =
			(struct function){ .name = key.brief,
					   .brief = key.brief,
					   .system_name = pool_intern(&profile->pool, system_name),
					   .inlined = key.inlined };
		slot->number = profile->functions.count;
	}
	return (uint32_t)slot->number - 1;
}

/* From the pool, or null. */
static const char *detail_of(struct pool *pool, const struct function_key *key, enum detail detail)
{
	switch (detail) {
	case DETAIL_SIGNATURE:
		return key->signature == key->brief ? NULL : key->signature;
	case DETAIL_LIBRARY:
		return key->library ? pool_intern(pool, profile_module_name(key->library)) : NULL;
	case DETAIL_FILE:
		return key->file ? pool_intern(pool, path_name(key->file)) : NULL;
	case DETAIL_FILE_PATH:
		return key->file && key->file != path_name(key->file)
			       ? pool_intern(pool, path_directory(pool, key->file))
			       : NULL;
	case DETAIL_LINE:
		return key->line ? pool_format(pool, "%u", key->line) : NULL;
	default:
		return key->library;
	}
}

/* Returns the names that stand for functions which differ in the detail. */
static struct map find_ambiguous(struct functions *functions, enum detail detail)
{
	struct profile *profile = functions->profile;
	struct map first = { 0 }, ambiguous = { 0 };

	EACH (key, functions->keys) {
		const char *name = profile->functions.at[key - functions->keys.at].name;
		struct function_key full = *key;

		/* A global function shows no file, but is no other than its inlined copies. */
		full.file = key->file ? key->file : key->home;

		const char *own = detail_of(&profile->pool, &full, detail);

		/* Having none of these two sets a function apart from one that has. */
		if (!own && (key->inlined || key->build == BUILD_GIVEN ||
			     (detail != DETAIL_FILE && detail != DETAIL_SIGNATURE)))
			continue;
		own = own ? own : "";

		union map_value *seen = map_slot(&first, (uintptr_t)name,
						 detail == DETAIL_SIGNATURE ? 0 : key->build);

		if (!seen->pointer)
			seen->pointer = (void *)own;
		else if (seen->pointer != own)
			map_slot(&ambiguous, (uintptr_t)name, 0)->number = 1;
	}
	map_deinit(&first);
	return ambiguous;
}

static void add_detail(struct functions *functions, enum detail detail)
{
	struct profile *profile = functions->profile;
	struct map ambiguous = find_ambiguous(functions, detail);

	EACH (key, functions->keys) {
		const char **name = &profile->functions.at[key - functions->keys.at].name;
		const char *own = map_get(&ambiguous, (uintptr_t)*name, 0).number
					  ? detail_of(&profile->pool, key, detail)
					  : NULL;

		if (own && detail == DETAIL_SIGNATURE)
			*name = own;
		else if (own)
			*name = pool_format(&profile->pool, "%s%c%s", *name,
					    detail == DETAIL_LINE ? ':' : '@', own);
	}
	map_deinit(&ambiguous);
}

void functions_finish(struct functions *functions)
{
	for (int detail = 0; detail < DETAILS; detail++)
		add_detail(functions, (enum detail)detail);
	RELEASE(functions->keys);
	map_deinit(&functions->index);
}
