/* Runs call frame instructions up to one address (DWARF 5, section 6.4.2). */
#include <dwarf.h>

#include "dwarf/cfi_entry.h"
#include "dwarf/expression.h"
#include "dwarf/stretch.h"

#define MAX_REMEMBERED 16
#define CFA_UNKNOWN RULE_REGISTERS
/* The agent strips pointer authentication codes, so this instruction can be ignored. */
#define CFA_NEGATE_RA_STATE 0x2d

struct machine {
	const struct cfi_entry *entry;
	uint64_t location, wanted;
	struct frame_rule rule, initial, remembered[MAX_REMEMBERED];
	size_t depth;
};

static void set(struct machine *machine, uint64_t number, enum register_place place, int32_t value)
{
	if (number < RULE_REGISTERS)
		machine->rule.registers[number] = (struct register_rule){ (int32_t)place, value };
}

static void restore(struct machine *machine, uint64_t number)
{
	if (number < RULE_REGISTERS)
		machine->rule.registers[number] = machine->initial.registers[number];
}

static int32_t scaled(const struct machine *machine, uint64_t factor)
{
	return (int32_t)(factor * (uint64_t)machine->entry->data_unit);
}

static bool reduce(struct machine *machine, struct cursor *in, struct reduced *result)
{
	const struct cursor block = { .bytes = cursor_bytes(in, cursor_uleb(in)),
				      .big_endian = in->big_endian };

	if (!expression_reduce(block, machine->entry->pc_register, machine->wanted, result))
		return false;
	if (result->counts_vectors)
		machine->rule.stretch = STRETCH_BY_VECTOR;
	return true;
}

/* Within one rule, all slots that expressions give must be relative to the same register. */
static bool set_by_expression(struct machine *machine, struct cursor *in, uint64_t number)
{
	struct frame_rule *rule = &machine->rule;
	struct reduced slot;

	if (!reduce(machine, in, &slot) || number >= RULE_REGISTERS || slot.is_loaded ||
	    (rule->has_slot_register && rule->slot_register != slot.number))
		return false;
	rule->has_slot_register = true;
	rule->slot_register = (uint16_t)slot.number;
	set(machine, number, PLACE_SLOT, (int32_t)slot.offset);
	return true;
}

static void define_by_expression(struct machine *machine, struct cursor *in)
{
	struct frame_rule *rule = &machine->rule;
	struct reduced cfa = { 0 };

	rule->cfa_register = reduce(machine, in, &cfa) ? cfa.number : CFA_UNKNOWN;
	rule->cfa_is_loaded = cfa.is_loaded;
	rule->cfa_slot = (int32_t)cfa.slot;
	rule->cfa_offset = (int32_t)cfa.offset;
}

static bool run_register_op(struct machine *machine, struct cursor *in, uint64_t op)
{
	uint64_t number = cursor_uleb(in), other;

	switch (op) {
	case DW_CFA_offset_extended:
		set(machine, number, PLACE_STACK, scaled(machine, cursor_uleb(in)));
		return true;
	case DW_CFA_offset_extended_sf:
		set(machine, number, PLACE_STACK, scaled(machine, (uint64_t)cursor_sleb(in)));
		return true;
	case DW_CFA_restore_extended:
		restore(machine, number);
		return true;
	case DW_CFA_same_value:
		set(machine, number, PLACE_UNCHANGED, 0);
		return true;
	case DW_CFA_register:
		other = cursor_uleb(in);
		set(machine, number, other < RULE_REGISTERS ? PLACE_REGISTER : PLACE_LOST,
		    (int32_t)other);
		return true;
	case DW_CFA_undefined:
		set(machine, number, PLACE_LOST, 0);
		return true;
	case DW_CFA_expression:
		if (set_by_expression(machine, in, number))
			return true;
		break;
	case DW_CFA_val_expression:
		cursor_bytes(in, cursor_uleb(in));
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		cursor_uleb(in);
		break;
	default:
		return false;
	}
	set(machine, number, PLACE_LOST, 0);
	/* Marking the return address as lost would make this look like the thread's start. */
	return number != machine->entry->return_register;
}

static bool run_extended_op(struct machine *machine, struct cursor *in, uint64_t op)
{
	struct frame_rule *rule = &machine->rule;

	switch (op) {
	case DW_CFA_nop:
	case CFA_NEGATE_RA_STATE:
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		machine->location += machine->entry->code_unit *
				     cursor_unsigned(in, (size_t)1 << (op - DW_CFA_advance_loc1));
		return true;
	case DW_CFA_remember_state:
		if (machine->depth == MAX_REMEMBERED)
			return false;
		machine->remembered[machine->depth++] = *rule;
		return true;
	case DW_CFA_restore_state:
		if (!machine->depth)
			return false;
		*rule = machine->remembered[--machine->depth];
		return true;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
		rule->cfa_register = (uint32_t)cursor_uleb(in);
		rule->cfa_is_loaded = false;
		break;
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		break;
	case DW_CFA_def_cfa_expression:
		define_by_expression(machine, in);
		return true;
	case DW_CFA_GNU_args_size:
		cursor_uleb(in);
		return true;
	default:
		return run_register_op(machine, in, op);
	}
	if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_offset)
		rule->cfa_offset = (int32_t)cursor_uleb(in);
	else if (op != DW_CFA_def_cfa_register)
		rule->cfa_offset = scaled(machine, (uint64_t)cursor_sleb(in));
	return true;
}

static bool run(struct machine *machine, struct cursor in, uint64_t vaddr)
{
	while (cursor_remaining(&in) && machine->location <= vaddr) {
		uint64_t op = cursor_unsigned(&in, 1), operand = op & 0x3f;

		if (op - operand == DW_CFA_advance_loc)
			machine->location += operand * machine->entry->code_unit;
		else if (op - operand == DW_CFA_offset)
			set(machine, operand, PLACE_STACK, scaled(machine, cursor_uleb(&in)));
		else if (op - operand == DW_CFA_restore)
			restore(machine, operand);
		else if (!run_extended_op(machine, &in, op))
			return false;
	}
	return !in.bad;
}

bool cfi_entry_run(const struct cfi_entry *entry, uint64_t vaddr, struct frame_rule *rule)
{
	struct machine machine = { .entry = entry,
				   .location = entry->start,
				   .wanted = vaddr,
				   .rule = { .cfa_register = CFA_UNKNOWN,
					     .return_register = entry->return_register } };

	if (!run(&machine, entry->initial, vaddr))
		return false;
	machine.initial = machine.rule;
	if (!run(&machine, entry->program, vaddr))
		return false;
	*rule = machine.rule;
	return rule->cfa_register < RULE_REGISTERS;
}
