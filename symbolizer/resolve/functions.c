#include "resolve/functions.h"

#include "base/text.h"

/* These are added to a name, in this order, until no other function has the same name. */
enum detail {
	DETAIL_SIGNATURE,
	DETAIL_ARGUMENTS,
	DETAIL_INSTANCE,
	DETAIL_MODULE,
	DETAIL_FILE,
	DETAIL_FILE_PATH,
	DETAIL_LINE,
	DETAIL_MODULE_PATH,
	DETAILS,
};

static const char *intern_optional(struct pool *pool, const char *text)
{
	return text ? pool_intern(pool, text) : NULL;
}

void functions_init(struct functions *functions, struct profile *profile)
{
	*functions = (struct functions){ .profile = profile };
}

uint32_t functions_add(struct functions *functions, const struct function_key *wanted,
		       const char *system_name)
{
	struct profile *profile = functions->profile;
	struct function_key key = *wanted;

	key.module = intern_optional(&profile->pool, key.module);
	key.file = intern_optional(&profile->pool, key.file);

	const void *parts[] = { key.signature, key.instance, key.module, key.file, key.build_id };
	bool is_new;
	union map_value *slot = map_insert(
		&functions->index,
		(uintptr_t)pool_intern_bytes(&profile->pool, parts, sizeof(parts)),
		(uint64_t)key.build << 33 | (uint64_t)key.line << 1 | key.inlined, &is_new);

	if (is_new) {
		slot->number = profile->functions.count;
		*PUSH(functions->keys) = key;
		*PUSH(profile->functions) =
			(struct function){ .name = key.brief,
					   .brief = key.brief,
					   .signature = key.signature,
					   .system_name = pool_intern(&profile->pool, system_name),
					   .inlined = key.inlined };
	}
	return (uint32_t)slot->number;
}

/* Returns a string from the pool, or null if the function has no such detail. */
static const char *detail_of(struct pool *pool, const struct function_key *key, enum detail detail)
{
	switch (detail) {
	case DETAIL_SIGNATURE:
		return key->signature == key->brief ? NULL : key->signature;
	case DETAIL_ARGUMENTS:
		return key->with_arguments;
	case DETAIL_INSTANCE:
		return key->instance;
	case DETAIL_MODULE:
		return key->module ? pool_intern(pool, profile_module_name(key->module)) : NULL;
	case DETAIL_FILE:
		return key->file ? pool_intern(pool, path_name(key->file)) : NULL;
	case DETAIL_FILE_PATH:
		return key->file && key->file != path_name(key->file)
			       ? pool_intern(pool, path_directory(pool, key->file))
			       : NULL;
	case DETAIL_LINE:
		return key->line ? pool_format(pool, "%u", key->line) : NULL;
	default:
		return key->module;
	}
}

/* Returns the set of names that are shared by functions which differ in this detail. */
static struct map find_ambiguous(struct functions *functions, enum detail detail)
{
	struct profile *profile = functions->profile;
	struct map first = { 0 }, ambiguous = { 0 };

	EACH (key, functions->keys) {
		const char *name = profile->functions.at[key - functions->keys.at].name;
		struct function_key full = *key;

		/* A global function has no `file`, but must match its inlined copies, which do. */
		full.file = key->file ? key->file : key->home;

		const char *own = detail_of(&profile->pool, &full, detail);

		/* To lack a file or a signature is a difference too. Other gaps say nothing. */
		if (!own && (key->inlined || key->build == BUILD_GIVEN ||
			     (detail != DETAIL_FILE && detail != DETAIL_SIGNATURE)))
			continue;
		own = own ? own : "";

		union map_value *seen = map_slot(&first, (uintptr_t)name,
						 detail == DETAIL_SIGNATURE ? 0 : key->build);

		if (!seen->pointer)
			seen->pointer = (void *)own;
		else if (seen->pointer != own)
			map_add(&ambiguous, (uintptr_t)name, 0);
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
		const char *own = map_find(&ambiguous, (uintptr_t)*name, 0)
					  ? detail_of(&profile->pool, key, detail)
					  : NULL;

		if (own && detail <= DETAIL_INSTANCE)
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
