#include "dwarf/expression.h"

#include <dwarf.h>

#include "dwarf/stretch.h"

#define MAX_DEPTH 8
#define AARCH64_VG 46

static bool read_operand(struct cursor *in, uint64_t op, struct reduced *value)
{
	*value = (struct reduced){ 0 };
	if (op >= DW_OP_lit0 && op <= DW_OP_lit31) {
		value->offset = op - DW_OP_lit0;
	} else if (op >= DW_OP_const1u && op <= DW_OP_const8s) {
		const size_t size = (size_t)1 << (op - DW_OP_const1u) / 2;

		value->offset = (op - DW_OP_const1u) % 2 ? (uint64_t)cursor_signed(in, size)
							 : cursor_unsigned(in, size);
	} else if (op == DW_OP_constu || op == DW_OP_consts) {
		value->offset = op == DW_OP_constu ? cursor_uleb(in) : (uint64_t)cursor_sleb(in);
	} else if (op >= DW_OP_breg0 && op <= DW_OP_breg31) {
		*value = (struct reduced){ .has_register = true,
					   .number = (uint32_t)(op - DW_OP_breg0),
					   .offset = (uint64_t)cursor_sleb(in) };
	} else if (op == DW_OP_bregx && cursor_uleb(in) == AARCH64_VG) {
		value->offset = STRETCH + (uint64_t)cursor_sleb(in);
	} else {
		return false;
	}
	return true;
}

/* Leaves the result in `left`. */
static bool combine(uint64_t op, struct reduced *left, uint64_t right)
{
	if (op == DW_OP_plus || op == DW_OP_minus)
		left->offset += op == DW_OP_plus ? right : -right;
	else if (op == DW_OP_mul && !left->has_register)
		left->offset *= right;
	else if (op == DW_OP_and && !left->has_register)
		left->offset &= right;
	else if (op == DW_OP_ge && !left->has_register)
		left->offset = (int64_t)left->offset >= (int64_t)right;
	else if (op == DW_OP_shl && !left->has_register && right < 64)
		left->offset <<= right;
	else
		return false;
	return true;
}

static bool load(struct reduced *value)
{
	if (!value->has_register || value->is_loaded)
		return false;
	value->is_loaded = true;
	value->slot = value->offset;
	value->offset = 0;
	return true;
}

bool expression_reduce(struct cursor in, uint32_t pc_register, uint64_t vaddr,
		       struct reduced *result)
{
	struct reduced stack[MAX_DEPTH], operand;
	size_t depth = 0;
	bool fine = true, counts_vectors = false;

	while (fine && cursor_remaining(&in)) {
		const uint64_t op = cursor_unsigned(&in, 1);

		if (read_operand(&in, op, &operand)) {
			counts_vectors |= op == DW_OP_bregx;
			if (operand.has_register && operand.number == pc_register)
				operand = (struct reduced){ .offset = vaddr + operand.offset };
			if ((fine = depth < MAX_DEPTH))
				stack[depth++] = operand;
		} else if (op == DW_OP_deref) {
			fine = depth && load(&stack[depth - 1]);
		} else if (op == DW_OP_plus_uconst) {
			fine = depth && combine(DW_OP_plus, &stack[depth - 1], cursor_uleb(&in));
		} else {
			fine = depth >= 2 && !stack[depth - 1].has_register &&
			       combine(op, &stack[depth - 2], stack[depth - 1].offset);
			depth--;
		}
	}
	if (!fine || in.bad || !depth)
		return false;
	*result = stack[depth - 1];
	result->counts_vectors = counts_vectors;
	return result->has_register;
}
