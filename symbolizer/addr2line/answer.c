#include "addr2line/answer.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "module/demangle.h"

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

static void print_frame(struct answering *answering, const struct source_frame *frame)
{
	if (answering->style.functions) {
		fputs_unlocked(shown(answering, frame->name, true), stdout);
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

/* GNU addr2line takes the nearest symbol before the address. Here the symbol must cover it. */
static size_t find_frames(struct module *module, uint64_t vaddr,
			  struct source_frame frames[MODULE_MAX_INLINED])
{
	size_t count = module_source_frames(module, vaddr, frames);
	const char *name = count ? frames[count - 1].name : NULL;

	/* DWARF has no mangled name for a function with internal linkage. */
	if (name && demangle_applies(name))
		return count;

	const struct symbol *symbol = symbols_find(module_symbols(module), vaddr);

	if (!symbol)
		symbol = symbols_starting_at(module_symbols(module),
					     code_address(module_file(module)->arch, vaddr));
	if (symbol && !count)
		frames[count++] = (struct source_frame){ .file = symbol->file };
	if (symbol && (!name || demangle_applies(symbol->name)))
		frames[count - 1].name = symbol->name;
	return count;
}

void answer_print(struct answering *answering, struct module *module, uint64_t vaddr, uint64_t base)
{
	struct source_frame frames[MODULE_MAX_INLINED];
	size_t count = module ? find_frames(module, vaddr, frames) : 0;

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
		print_frame(answering, &frames[i]);
	}
}

void answering_init(struct answering *answering, struct answer_style style)
{
	*answering = (struct answering){ .style = style };
}

void answering_deinit(struct answering *answering)
{
	map_deinit(&answering->shown);
	pool_deinit(&answering->pool);
}
