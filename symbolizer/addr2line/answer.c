#include "addr2line/answer.h"

#include <string.h>

#include "base/text.h"
#include "module/alternatives.h"
#include "module/demangle.h"

#define PREFETCH_AHEAD 8

struct answered_module {
	struct code code;
	struct holders holders;
};

static struct shown *keep(struct pool *pool, const char *text, size_t length)
{
	struct shown *kept = pool_allocate(pool, sizeof(*kept) + length + 1);

	kept->length = length;
	memcpy(kept->text, text, length);
	return kept;
}

static struct shown *keep_visible(struct pool *pool, const char *text)
{
	const size_t length = strlen(text);

	if (text_is_plain((struct bytes){ (const uint8_t *)text, length }))
		return keep(pool, text, length);
	text = text_visible(pool, text, "");
	return keep(pool, text, strlen(text));
}

static struct shown *keep_name(struct answering *answering, const char *name)
{
	const char *version = strchr(name, '@');

	if (version)
		name = pool_intern_bytes(&answering->pool, name, (size_t)(version - name));

	char *readable = answering->style.demangle ? demangle_in_full(name) : NULL;
	struct shown *kept = keep_visible(&answering->pool, readable ? readable : name);

	free(readable);
	return kept;
}

/* Returns the printed form of a name or a path. It is cached, as many addresses share it. */
static const struct shown *shown(struct answering *answering, const char *text, bool is_name)
{
	text = text ? text : "??";

	union map_value *slot = map_slot(&answering->shown, (uintptr_t)text, is_name);

	if (!slot->pointer)
		slot->pointer =
			is_name ? keep_name(answering, text)
				: keep_visible(&answering->pool,
					       answering->style.basenames ? path_name(text) : text);
	return slot->pointer;
}

static struct holders *holders_for(struct answering *answering, struct module *module)
{
	EACH (each, answering->modules)
		if ((*each)->code.module == module)
			return &(*each)->holders;

	struct answered_module *added = pool_allocate(&answering->pool, sizeof(*added));

	added->code = code_of(module);
	added->holders = holders_of(&added->code, &answering->pool);
	*PUSH(answering->modules) = added;
	return &added->holders;
}

/* An address comes with no caller that could tell folded functions apart. */
static const struct shown *shown_together(struct answering *answering,
					  const claimant_list *claimants)
{
	struct pool *pool = &answering->pool;
	struct shown *joined = map_get(&answering->shown, (uintptr_t)claimants, 0).pointer;
	string_list names = { 0 };

	if (joined)
		return joined;
	EACH (claimant, *claimants)
		*PUSH(names) = pool_format(
			pool, "%s%s",
			shown(answering, demangle_bare(claimant->name, pool), true)->text,
			text_visible(pool, alternatives_telling_file(claimants, claimant, pool),
				     ""));

	const char *text = alternatives_join(names, pool);

	joined = keep(pool, text, strlen(text));
	map_slot(&answering->shown, (uintptr_t)claimants, 0)->pointer = joined;
	RELEASE(names);
	return joined;
}

static bool is_same_name(const char *symbol, const char *defined, struct pool *pool)
{
	const unsigned parts = NAME_SIGNATURE | NAME_TEMPLATES;
	const struct readable_name own = demangle_parts(symbol, parts, pool);

	return own.mangled ? own.signature == demangle_parts(defined, parts, pool).signature
			   : strcmp(own.brief, defined) == 0;
}

/* As GNU addr2line does, this prefers DWARF's spelling of the name: that has no suffix such as
 * .isra.0. But DWARF has no mangled name for a function with internal linkage. */
static const char *spelled(struct answering *answering, const struct claimant *claimant)
{
	const char *symbol = claimant->name, *defined = claimant->defined.name;

	if (claimant != answering->last_claimant) {
		const bool is_same = defined && (strcmp(symbol, defined) == 0 ||
						 is_same_name(symbol, defined, &answering->pool));

		answering->last_claimant = claimant;
		answering->last_spelling = is_same ? defined : symbol;
	}
	return answering->last_spelling;
}

/* GNU addr2line takes the nearest symbol before the address. Here the symbol must cover it. If the
 * one frame may be any of several functions, `*joined` gets the printed form of their names. */
static size_t find_frames(struct answering *answering, struct module *module, uint64_t vaddr,
			  struct source_frame frames[MODULE_MAX_INLINED],
			  const struct shown **joined)
{
	size_t count = module_source_frames(module, vaddr, frames);

	if (!count)
		*frames = (struct source_frame){ 0 };

	const struct holder *holder =
		holders_find(holders_for(answering, module), vaddr, &frames[MAX(count, 1) - 1]);

	if (!holder)
		return count;
	if (!count)
		frames[count++].file = holder->symbol->file;
	count = claimants_frames(&holder->claimants, NULL, module, vaddr, &answering->pool, frames,
				 count);
	if (holder->claimants.count > 1)
		*joined = shown_together(answering, &holder->claimants);
	else
		frames[count - 1].name = spelled(answering, holder->claimants.at);
	return count;
}

static const struct printed_frame *find_answer(struct answering *answering,
					       struct asked_address asked, struct pool *pool)
{
	struct source_frame frames[MODULE_MAX_INLINED];
	const struct shown *joined = NULL;
	size_t count = find_frames(answering, asked.module, asked.vaddr, frames, &joined);

	count = answering->style.inlines ? count : MIN(count, 1);

	struct printed_frame *printed =
		count ? pool_allocate(pool, count * sizeof(*printed)) : NULL;

	for (size_t i = 0; i < count; i++) {
		if (answering->style.functions)
			printed[i].name = joined ? joined : shown(answering, frames[i].name, true);
		printed[i].file = shown(answering, frames[i].file, false);
		printed[i].line = frames[i].line;
		printed[i].discriminator = frames[i].discriminator;
		printed[i].is_inlined = i + 1 < count;
	}
	return printed;
}

struct turn {
	uint64_t key;
	size_t index;
};

typedef VECTOR(struct turn) turn_list;

/* Orders the addresses by function, so that what is known of one is still in the processor's cache
 * for its next address. A function's addresses keep their order, as the first decides its holder.
 */
static turn_list order_by_function(const struct asked_address *asked, size_t count)
{
	turn_list by_address = { 0 }, turns = { 0 };

	for (size_t i = 0; i < count; i++)
		*PUSH(turns) = *PUSH(by_address) = (struct turn){ asked[i].vaddr, i };
	SORT_BY_KEY(by_address);
	EACH (turn, by_address) {
		struct module *module = asked[turn->index].module;
		const struct symbol *symbol =
			module ? symbols_find(module_symbols(module), turn->key) : NULL;

		if (symbol)
			turns.at[turn->index].key = symbol->start;
	}
	SORT_BY_KEY(turns);
	RELEASE(by_address);
	return turns;
}

void answering_print(struct answering *answering, const struct asked_address *asked, size_t count,
		     uint64_t base)
{
	const struct printed_frame **answers = allocate(count, sizeof(void *));
	turn_list turns = order_by_function(asked, count);
	struct pool pool = { 0 };

	EACH (turn, turns)
		if (asked[turn->index].module)
			answers[turn->index] = find_answer(answering, asked[turn->index], &pool);
	for (size_t i = 0; i < count; i++) {
		/* The answers lie in the order of their functions, and so far apart. */
		__builtin_prefetch(answers[MIN(i + PREFETCH_AHEAD, count - 1)]);
		print_answer(answering->style, asked[i].vaddr - base,
			     asked[i].module ? module_file(asked[i].module)->word_size : 4,
			     answers[i]);
	}
	pool_deinit(&pool);
	RELEASE(turns);
	free(answers);
}

void answering_init(struct answering *answering, struct answer_style style)
{
	*answering = (struct answering){ .style = style };
}

void answering_deinit(struct answering *answering)
{
	EACH (each, answering->modules) {
		holders_deinit(&(*each)->holders);
		code_deinit(&(*each)->code);
	}
	RELEASE(answering->modules);
	map_deinit(&answering->shown);
	pool_deinit(&answering->pool);
}
