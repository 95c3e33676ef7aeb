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
			 (uint64_t)key.line << 1 | key.inlined);

	if (!slot->number) {
		*PUSH(functions->keys) = key;
		*PUSH(profile->functions) =
			(struct function){ .name = key.brief,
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
		return key->library ? pool_intern(pool, path_name(key->library)) : NULL;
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

/* Adds the detail to each group of functions of one name in which it differs. */
static void add_detail(struct functions *functions, enum detail detail)
{
	struct profile *profile = functions->profile;
	const uint64_t differs = 1;
	struct map groups = { 0 };

	for (int pass = 0; pass < 2; pass++) {
		EACH (function, profile->functions) {
			const char *own = detail_of(
				&profile->pool,
				&functions->keys.at[function - profile->functions.at], detail);

			/* A global function has no file, and that alone sets it apart from a
			 * static. */
			if (!own && (pass || detail != DETAIL_FILE || function->inlined))
				continue;
			own = own ? own : "";

			union map_value *seen = map_slot(&groups, (uintptr_t)function->name, 0);

			if (!pass)
				seen->number = !seen->number || seen->number == (uintptr_t)own
						       ? (uintptr_t)own
						       : differs;
			else if (seen->number == differs)
				function->name =
					detail == DETAIL_SIGNATURE
						? own
						: pool_format(
							  &profile->pool, "%s%c%s", function->name,
							  detail == DETAIL_LINE ? ':' : '@', own);
		}
	}
	map_deinit(&groups);
}

void functions_finish(struct functions *functions)
{
	for (int detail = 0; detail < DETAILS; detail++)
		add_detail(functions, (enum detail)detail);
	RELEASE(functions->keys);
	map_deinit(&functions->index);
}
