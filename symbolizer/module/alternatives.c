#include "module/alternatives.h"

#include <string.h>

#include "base/text.h"
#include "module/demangle.h"

#define MOST_NAMES_SHOWN 4

const char *alternatives_telling_file(const claimant_list *claimants,
				      const struct claimant *claimant, struct pool *pool)
{
	const char *file = claimant->defined.declared_in ? claimant->defined.declared_in
			   : claimant->symbol            ? claimant->symbol->file
							 : NULL;

	EACH (other, *claimants)
		if (file && other != claimant && strcmp(other->name, claimant->name) == 0)
			return pool_format(pool, "@%s", path_name(file));
	return "";
}

const char *alternatives_join(string_list names, struct pool *pool)
{
	struct map seen = { 0 };
	const char *text = NULL;

	EACH (name, names)
		if (map_add(&seen, (uintptr_t)*name, 0) && seen.count <= MOST_NAMES_SHOWN)
			text = !text ? *name
				     : pool_format(pool, seen.count == 2 ? "%s [or %s" : "%s, %s",
						   text, *name);
	if (seen.count > MOST_NAMES_SHOWN)
		text = pool_format(pool, "%s and %zu more", text, seen.count - MOST_NAMES_SHOWN);
	if (seen.count > 1)
		text = pool_format(pool, "%s]", text);
	map_deinit(&seen);
	return text;
}

const char *alternatives_brief(struct module *module, const struct symbol *symbol,
			       struct pool *pool)
{
	struct source_frame frames[MODULE_MAX_INLINED];
	const size_t count = module_source_frames(module, symbol->start, frames);
	claimant_list claimants = { 0 };
	string_list names = { 0 };

	claimants_find(module, symbol, symbol->start,
		       count ? &frames[count - 1] : &(struct source_frame){ 0 }, pool, &claimants);
	EACH (claimant, claimants)
		*PUSH(names) = demangle(claimant->name, false, pool).brief;

	const char *brief = alternatives_join(names, pool);

	RELEASE(names);
	RELEASE(claimants);
	return brief;
}
