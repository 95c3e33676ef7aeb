#include "report/descriptions.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "unwind/frames.h"

#define MAX_ROUTES 2
#define LONGEST_NAME 60
#define LONGEST_STRING 48

static const char *shortened(struct pool *pool, const char *name)
{
	size_t kept = strnlen(name, LONGEST_NAME);

	while (kept && (name[kept] & 0xc0) == 0x80)
		kept--;
	return name[kept] ? pool_format(pool, "%.*s...", (int)kept, name) : name;
}

/* Rounding never makes a share all or nothing. */
static const char *share_of(struct pool *pool, double part, double whole)
{
	const double share = round(percent(part, whole));

	return share < 1 ? "<1%" : share > 99 ? ">99%" : pool_format(pool, "%.0f%%", share);
}

static const char *tell_routes(struct pool *pool, const struct function_routes *routes)
{
	const char *text = "reached through";

	if (!routes || !routes->list.count)
		return NULL;
	if (routes->list.count == 1 && routes->list.at->weight == routes->weight)
		return pool_format(pool, "%s %s", text, shortened(pool, routes->list.at->caller));
	for (size_t i = 0; i < MIN(routes->list.count, MAX_ROUTES); i++)
		text = pool_format(pool, "%s%s %s (%s)", text, i ? "," : "",
				   shortened(pool, routes->list.at[i].caller),
				   share_of(pool, routes->list.at[i].weight, routes->weight));
	if (routes->list.count > MAX_ROUTES)
		text = pool_format(pool, "%s and %zu more", text, routes->list.count - MAX_ROUTES);
	return text;
}

static const char *tell_names(struct pool *pool, const char *text, const struct some_names *names)
{
	if (!names->count)
		return NULL;
	for (size_t i = 0; i < names->count; i++)
		text = pool_format(pool, "%s%s %s", text, i ? "," : "",
				   shortened(pool, names->at[i]));
	return names->has_more ? pool_format(pool, "%s and more", text) : text;
}

/* It is quoted as in C, so that no part of it can pass for another fact. */
static const char *tell_string(struct pool *pool, const char *string)
{
	static const char special[] = "\t\n\r\"\\", letters[] = "tnr\"\\";
	char quoted[2 * LONGEST_STRING], *end = quoted;

	if (!string)
		return NULL;
	for (size_t i = 0; *string && i < LONGEST_STRING; i++, string++) {
		const char *escaped = strchr(special, *string);

		if (escaped)
			*end++ = '\\';
		*end++ = *(escaped ? &letters[escaped - special] : string);
	}
	return pool_format(pool, "uses \"%.*s\"%s", (int)(end - quoted), quoted,
			   *string ? "..." : "");
}

static struct code_facts read_code(struct descriptions *descriptions,
				   const struct location *location)
{
	const struct report *report = descriptions->report;

	/* Nothing says that a binary on this machine is the one that a given name came from. */
	if (location->is_given || location->mapping == NO_MAPPING)
		return (struct code_facts){ 0 };

	struct code *code = report->region_of(report->arg, location->mapping)->code;

	return code ? facts_find(&descriptions->finder, code,
				 lookup_address(location->vaddr, location->is_return),
				 &descriptions->pool)
		    : (struct code_facts){ 0 };
}

static void add_fact(struct pool *pool, struct description *description, const char *fact)
{
	if (!fact)
		return;
	description->text =
		description->count ? pool_format(pool, "%s; %s", description->text, fact) : fact;
	description->facts[description->count++] = fact;
}

static struct description *describe(struct descriptions *descriptions, const struct frame *frame)
{
	const struct profile *profile = descriptions->report->profile;
	const struct code_facts facts =
		read_code(descriptions, &profile->locations.at[frame->location]);
	struct pool *pool = &descriptions->pool;
	struct description *description = pool_allocate(pool, sizeof(*description));

	if (!descriptions->has_routes)
		routes_find(&descriptions->routes, &descriptions->report->view);
	descriptions->has_routes = true;
	add_fact(pool, description, tell_names(pool, "can be selected for", &facts.ifuncs));
	add_fact(pool, description, tell_names(pool, "calls", &facts.calls));
	add_fact(pool, description, tell_string(pool, facts.string));
	/* This comes last, as a picture has little room, and shows the callers anyway. */
	add_fact(pool, description,
		 tell_routes(pool, routes_to(&descriptions->routes,
					     &profile->functions.at[frame->function])));
	return description;
}

const struct description *describe_row(struct descriptions *descriptions, const struct row *row)
{
	if (!descriptions->report->profile->functions.at[row->frame->function].unnamed)
		return NULL;

	union map_value *slot = map_slot(&descriptions->known, row->frame->function, 0);

	if (!slot->pointer)
		slot->pointer = describe(descriptions, row->frame);

	const struct description *description = slot->pointer;

	return description->count ? description : NULL;
}

void descriptions_deinit(struct descriptions *descriptions)
{
	routes_deinit(&descriptions->routes);
	fact_finder_deinit(&descriptions->finder);
	map_deinit(&descriptions->known);
	pool_deinit(&descriptions->pool);
}
