#include "report/disassembler.h"

#include <inttypes.h>

#include "base/text.h"
#include "module/demangle.h"

#define LONGEST_PLT_STUB 32

bool disassembler_find_function(struct code *code, uint64_t vaddr, struct span *span)
{
	const struct symbol *symbol = symbols_find(module_symbols(code->module), vaddr);
	const struct arm_function *function;
	const char *name;
	uint64_t start;

	if (symbol) {
		*span = (struct span){ symbol->start, symbol->start + symbol->size };
		return true;
	}
	if (module_plt_stub(code->module, vaddr, &span->start, &name)) {
		span->end = vaddr + 1;
		while (span->end - span->start < LONGEST_PLT_STUB &&
		       module_plt_stub(code->module, span->end, &start, &name) &&
		       start == span->start)
			span->end++;
		return true;
	}
	if (module_function_span(code->module, vaddr, span))
		return true;
	if (!code_point(code, vaddr, MODE_UNKNOWN, &function))
		return false;
	*span = (struct span){ function->start, function->limit };
	return span->start <= vaddr && vaddr < span->end;
}

#ifdef HAVE_CAPSTONE
#include <capstone/capstone.h>

struct disassembler {
	struct code *code;
	const struct elf_file *file;
	struct span span;
	struct pool *pool;
	code_mark_list marks;
	csh handle;
	cs_insn *instruction;
	bool thumb, is_charted;
};

/* By the mapping symbols, or in a stripped file by where analysis found instructions. */
static bool is_data(struct disassembler *d, uint64_t vaddr)
{
	size_t rank = RANK(d->marks, vaddr);
	const struct arm_function *function;

	if (rank) {
		d->thumb = d->marks.at[rank - 1].kind == 't';
		return d->marks.at[rank - 1].kind == 'd';
	}
	if (!d->is_charted)
		return false;

	const struct arm_point *point = code_point(d->code, vaddr, MODE_UNKNOWN, &function);

	d->thumb = point ? point->thumb : d->thumb;
	return !point;
}

static const char *name_of(struct disassembler *d, uint64_t target)
{
	struct module *module = d->code->module;
	const struct symbol *symbol = symbols_find(module_symbols(module), target);
	const char *name = NULL;
	uint64_t start;

	if (symbol) {
		name = demangle(symbol->name, false, d->pool).brief;
		return target == symbol->start ? name
					       : pool_format(d->pool, "%s+0x%" PRIx64, name,
							     target - symbol->start);
	}
	if (module_plt_stub(module, target, &start, &name) && name)
		return pool_format(d->pool, "%s@plt", demangle(name, false, d->pool).brief);
	return NULL;
}

/* A direct branch has its target as its last operand. */
static bool find_target(const struct disassembler *d, uint64_t *target)
{
	const cs_detail *detail = d->instruction->detail;

	if (!cs_insn_group(d->handle, d->instruction, CS_GRP_JUMP) &&
	    !cs_insn_group(d->handle, d->instruction, CS_GRP_CALL) &&
	    !cs_insn_group(d->handle, d->instruction, CS_GRP_BRANCH_RELATIVE))
		return false;
	if (d->file->machine == EM_ARM && detail->arm.op_count) {
		*target = (uint32_t)detail->arm.operands[detail->arm.op_count - 1].imm;
		return detail->arm.operands[detail->arm.op_count - 1].type == ARM_OP_IMM;
	}
	if (d->file->machine == EM_AARCH64 && detail->arm64.op_count) {
		*target = (uint64_t)detail->arm64.operands[detail->arm64.op_count - 1].imm;
		return detail->arm64.operands[detail->arm64.op_count - 1].type == ARM64_OP_IMM;
	}
	*target = (uint64_t)detail->x86.operands[0].imm;
	return d->file->machine == EM_X86_64 && detail->x86.op_count == 1 &&
	       detail->x86.operands[0].type == X86_OP_IMM;
}

static struct disassembled data_at(struct disassembler *d, uint64_t vaddr)
{
	static const char *const directives[] = { NULL, ".byte", ".short", NULL, ".word" };
	struct cursor in = elf_cursor_at(d->file, vaddr);
	unsigned size = d->file->machine == EM_X86_64 ? 1 : 4;

	while (size > 1 && (vaddr % size || d->span.end - vaddr < size ||
			    (is_data(d, vaddr) && !is_data(d, vaddr + size / 2))))
		size /= 2;
	return (struct disassembled){ vaddr, size,
				      pool_format(d->pool, "%s\t0x%0*" PRIx64, directives[size],
						  (int)size * 2, cursor_unsigned(&in, size)) };
}

static struct disassembled decode(struct disassembler *d, uint64_t vaddr)
{
	size_t left = (size_t)(d->span.end - vaddr);
	const uint8_t *bytes = elf_bytes_at(d->file, vaddr, left);
	uint64_t next = vaddr, target;

	if (is_data(d, vaddr))
		return data_at(d, vaddr);
	if (d->file->machine == EM_ARM)
		cs_option(d->handle, CS_OPT_MODE, d->thumb ? CS_MODE_THUMB : CS_MODE_ARM);
	if (!cs_disasm_iter(d->handle, &bytes, &left, &next, d->instruction))
		return data_at(d, vaddr);

	const char *name = find_target(d, &target) ? name_of(d, target) : NULL;
	const char *operands = d->instruction->op_str;

	if (name)
		operands = pool_format(d->pool, "%s <%s>", operands, name);
	return (struct disassembled){ vaddr, d->instruction->size,
				      pool_format(d->pool, "%s%s%s", d->instruction->mnemonic,
						  *operands ? "\t" : "", operands) };
}

bool disassemble(struct code *code, struct span span, bool thumb, struct pool *pool,
		 disassembly *out, struct error *err)
{
	const struct elf_file *file = code->module->files.binary;
	struct disassembler d = {
		.code = code, .file = file, .span = span, .pool = pool, .thumb = thumb
	};
	unsigned machine = file->machine;
	const struct arm_function *function;

	if (!elf_bytes_at(file, span.start, span.end - span.start))
		return fail(err, "its code is not all in %s", file->path);
	if ((machine != EM_ARM && machine != EM_AARCH64 && machine != EM_X86_64) ||
	    cs_open(machine == EM_ARM       ? CS_ARCH_ARM
		    : machine == EM_AARCH64 ? CS_ARCH_ARM64
					    : CS_ARCH_X86,
		    machine == EM_X86_64 ? CS_MODE_64 : CS_MODE_ARM, &d.handle) != CS_ERR_OK)
		return fail(err, "crossprof cannot disassemble code for %s",
			    elf_machine_name(machine));
	cs_option(d.handle, CS_OPT_DETAIL, CS_OPT_ON);
	if (machine == EM_X86_64)
		cs_option(d.handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	d.instruction = cs_malloc(d.handle);
	module_code_marks(code->module, span, &d.marks);
	d.is_charted = machine == EM_ARM && code_point(code, span.start, MODE_UNKNOWN, &function);
	for (uint64_t vaddr = span.start; vaddr < span.end; vaddr += out->at[out->count - 1].size) {
		struct disassembled line = decode(&d, vaddr);

		*PUSH(*out) = line;
	}
	RELEASE(d.marks);
	cs_free(d.instruction, 1);
	cs_close(&d.handle);
	return true;
}
#else
bool disassemble(struct code *code UNUSED, struct span span UNUSED, bool thumb UNUSED,
		 struct pool *pool UNUSED, disassembly *out UNUSED, struct error *err)
{
	return fail(err, "that needs Capstone: install libcapstone-dev and build crossprof again");
}
#endif
