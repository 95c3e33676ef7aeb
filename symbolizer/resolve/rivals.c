#include "resolve/rivals.h"

#include <string.h>

#include "profile/maps.h"

void rivals_deinit(struct rivals *rivals)
{
	EACH (module, rivals->modules)
		module_close(*module);
	RELEASE(rivals->modules);
	map_deinit(&rivals->probed);
	notices_drop(&rivals->notices);
	space_deinit(&rivals->listed_space);
	profile_deinit(&rivals->listed);
}

static struct module *probe(struct rivals *rivals, const struct binder *binder,
			    const struct mapping *mapping)
{
	union map_value *slot = map_slot(&rivals->probed, (uintptr_t)mapping->path,
					 (uintptr_t)mapping->build_id.data);

	if (slot->pointer)
		return slot->pointer;

	const struct evidence evidence = binder_evidence(binder, mapping);
	struct search *search = binder->search;
	const bool downloads = search->debuginfod;
	struct module_files files;

	search->debuginfod = false;
	locate_module(search, &evidence, &files, &rivals->notices);
	search->debuginfod = downloads;
	return slot->pointer = *PUSH(rivals->modules) =
		       module_open(files, search, &rivals->notices);
}

static bool exports(struct module *module, const char *name)
{
	address_list versions = { 0 };
	const bool found = !module_exports(module, name, &versions) || versions.count;

	RELEASE(versions);
	return found;
}

static void read_list(struct rivals *rivals, const char *text)
{
	if (text == rivals->listed_text)
		return;
	rivals->listed_text = text;
	space_deinit(&rivals->listed_space);
	rivals->listed_space = space_of(&rivals->listed, PUSH(rivals->listed.recordings));
	maps_read(&rivals->listed, (struct bytes){ (const uint8_t *)text, strlen(text) }, NULL,
		  &rivals->listed_space);
}

static bool is_in_journal(const struct profile *profile, const struct space *space,
			  const char *path)
{
	EACH (placed, space->list)
		if (strcmp(profile->mappings.at[placed->mapping].path, path) == 0)
			return true;
	return false;
}

static bool untouched_exports(struct rivals *rivals, const struct binder *binder,
			      const struct space *space, const char *name)
{
	EACH (placed, rivals->listed_space.list) {
		struct mapping mapping = rivals->listed.mappings.at[placed->mapping];

		mapping.recording = space->recording;
		mapping.is_program = false;
		if (!mapping.is_region && !is_in_journal(binder->profile, space, mapping.path) &&
		    exports(probe(rivals, binder, &mapping), name))
			return true;
	}
	return false;
}

enum rivalry rivals_export(struct rivals *rivals, const struct binder *binder,
			   const struct space *space, const struct module *owner, const char *name)
{
	const char *own_path = NULL,
		   *list = binder->profile->recordings.at[space->recording].all_modules;

	EACH (bound, binder->modules)
		own_path = (*bound)->module == owner ? (*bound)->path : own_path;
	EACH (placed, space->list) {
		const struct mapping *mapping = &binder->profile->mappings.at[placed->mapping];
		const struct bound_module *bound = binder_module_of(binder, placed->mapping);

		if (!mapping->is_region && mapping->path != own_path &&
		    exports(bound ? bound->module : probe(rivals, binder, mapping), name))
			return RIVAL_FOUND;
	}
	if (!list)
		return RIVAL_POSSIBLE;
	read_list(rivals, list);
	return untouched_exports(rivals, binder, space, name) ? RIVAL_FOUND : RIVAL_NONE;
}
