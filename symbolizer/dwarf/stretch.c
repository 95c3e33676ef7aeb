#include "dwarf/stretch.h"

#include <string.h>

static int32_t resolve(int32_t offset, int32_t bytes)
{
	const int32_t count = (offset + (offset < 0 ? -STRETCH : STRETCH) / 2) / STRETCH;

	return offset - count * (STRETCH - bytes);
}

struct frame_rule stretch_resolve(const struct frame_rule *rule, int32_t bytes)
{
	struct frame_rule plain = *rule;

	plain.stretch = 0;
	plain.cfa_offset = resolve(rule->cfa_offset, bytes);
	plain.cfa_slot = resolve(rule->cfa_slot, bytes);
	for (unsigned i = 0; i < RULE_REGISTERS; i++)
		if (rule->registers[i].place == PLACE_STACK ||
		    rule->registers[i].place == PLACE_SLOT)
			plain.registers[i].value = resolve(rule->registers[i].value, bytes);
	return plain;
}

void stretch_drop_if_unused(struct frame_rule *rule)
{
	if (!rule->stretch)
		return;

	struct frame_rule plain = stretch_resolve(rule, 0);

	plain.stretch = rule->stretch;
	if (memcmp(&plain, rule, sizeof(plain)) == 0)
		rule->stretch = 0;
}
