#include "addr2line/answer.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "module/alternatives.h"
#include "module/demangle.h"

struct answered_module {
	struct code code;
	struct holders holders;
};

/* Returns the printed form of a name or a path. It is cached, as many addresses share it. */
static const char *shown(struct answering *answering, const char *text, bool is_name)
{
	if (!text)
		return "??";

	union map_value *slot = map_slot(&answering->shown, (uintptr_t)text, is_name);

	if (slot->pointer)
		return slot->pointer;

	char *plain =
		string_format("%.*s", (int)(is_name ? strcspn(text, "@") : strlen(text)), text);
	char *readable = is_name && answering->style.demangle ? demangle_in_full(plain) : NULL;

	slot->pointer =
		(void *)text_visible(&answering->pool,
				     readable                                 ? readable
				     : !is_name && answering->style.basenames ? path_name(plain)
									      : plain,
				     "");
	free(readable);
	free(plain);
	return slot->pointer;
}

static void print_number(unsigned number)
{
	char digits[12], *at = digits + sizeof(digits);

	*--at = '\0';
	do
		*--at = (char)('0' + number % 10);
	while (number /= 10);
	fputs_unlocked(at, stdout);
}

static void print_frame(struct answering *answering, const struct source_frame *frame,
			const char *name)
{
	if (answering->style.functions) {
		fputs_unlocked(name ? name : shown(answering, frame->name, true), stdout);
		fputs_unlocked(answering->style.pretty ? " at " : "\n", stdout);
	}
	fputs_unlocked(shown(answering, frame->file, false), stdout);
	putchar_unlocked(':');
	if (frame->line)
		print_number(frame->line);
	else
		putchar_unlocked('?');
	if (frame->line && frame->discriminator)
		printf(" (discriminator %u)", frame->discriminator);
	putchar_unlocked('\n');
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
static const char *shown_together(struct answering *answering, const claimant_list *claimants)
{
	struct pool *pool = &answering->pool;
	const char *joined = map_get(&answering->shown, (uintptr_t)claimants, 0).pointer;
	string_list names = { 0 };

	if (joined)
		return joined;
	EACH (claimant, *claimants)
		*PUSH(names) = pool_format(
			pool, "%s%s", shown(answering, demangle_bare(claimant->name, pool), true),
			text_visible(pool, alternatives_telling_file(claimants, claimant, pool),
				     ""));
	joined = alternatives_join(names, pool);
	map_slot(&answering->shown, (uintptr_t)claimants, 0)->pointer = (void *)joined;
	RELEASE(names);
	return joined;
}

/* As GNU addr2line does, this prefers DWARF's spelling of the name: that has no suffix such as
 * .isra.0. But DWARF has no mangled name for a function with internal linkage. */
static const char *spelled(struct answering *answering, const struct claimant *claimant)
{
	union map_value *slot = map_slot(&answering->shown, (uintptr_t)claimant, 1);
	const char *defined = claimant->defined.name;

	if (!slot->pointer) {
		const struct readable_name own = demangle(claimant->name, true, &answering->pool);
		const bool is_same =
			defined &&
			(own.mangled ? own.signature ==
					       demangle(defined, true, &answering->pool).signature
				     : strcmp(own.brief, defined) == 0);

		slot->pointer = (void *)(is_same ? defined : claimant->name);
	}
	return slot->pointer;
}

/* GNU addr2line takes the nearest symbol before the address. Here the symbol must cover it. If the
 * one frame may be any of several functions, `*joined` gets the printed form of their names. */
static size_t find_frames(struct answering *answering, struct module *module, uint64_t vaddr,
			  struct source_frame frames[MODULE_MAX_INLINED], const char **joined)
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

void answer_print(struct answering *answering, struct module *module, uint64_t vaddr, uint64_t base)
{
	struct source_frame frames[MODULE_MAX_INLINED];
	const char *joined = NULL;
	size_t count = module ? find_frames(answering, module, vaddr, frames, &joined) : 0;

	if (answering->style.addresses)
		printf("0x%0*" PRIx64 "%s", module ? 2 * module_file(module)->word_size : 8,
		       vaddr - base, answering->style.pretty ? ": " : "\n");
	if (!count)
		printf("%s??:0\n", !answering->style.functions ? ""
				   : answering->style.pretty   ? "?? "
							       : "??\n");
	for (size_t i = 0; i < count && (answering->style.inlines || !i); i++) {
		if (i && answering->style.pretty)
			fputs_unlocked(" (inlined by) ", stdout);
		print_frame(answering, &frames[i], joined);
	}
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
