#include "report/disassembler.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "module/alternatives.h"
#include "module/demangle.h"

#define LONGEST_PLT_STUB 32

bool disassembler_find_function(struct code *code, uint64_t vaddr, struct span *span)
{
	const struct symbol *symbol = symbols_find(module_symbols(code->module), vaddr);
	struct analysed found;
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
	if (!code_analyse(code, vaddr, MODE_UNKNOWN, &found))
		return false;
	*span = (struct span){ found.function, found.limit };
	return span->start <= vaddr && vaddr < span->end;
}

#ifdef HAVE_CAPSTONE
#include <capstone/capstone.h>

static const struct dialect {
	uint16_t machine;
	cs_arch arch;
	cs_mode mode;
	cs_opt_value syntax;
} dialects[] = {
	{ EM_ARM, CS_ARCH_ARM, CS_MODE_ARM, CS_OPT_SYNTAX_DEFAULT },
	{ EM_AARCH64, CS_ARCH_ARM64, CS_MODE_ARM, CS_OPT_SYNTAX_DEFAULT },
	{ EM_X86_64, CS_ARCH_X86, CS_MODE_64, CS_OPT_SYNTAX_ATT },
	{ 0 },
};

struct disassembler {
	struct code *code;
	const struct elf_file *file;
	struct span span;
	struct pool *pool;
	code_mark_list marks;
	csh handle;
	cs_insn *instruction;
	bool thumb, is_analysed;
};

/* Mapping symbols decide. In a stripped file, data is whatever analysis did not reach. */
static bool is_data(struct disassembler *d, uint64_t vaddr)
{
	size_t rank = RANK(d->marks, vaddr);
	struct analysed found;

	if (rank) {
		d->thumb = d->marks.at[rank - 1].kind == 't';
		return d->marks.at[rank - 1].kind == 'd';
	}
	if (!d->is_analysed)
		return false;
	if (!code_analyse(d->code, vaddr, MODE_UNKNOWN, &found))
		return true;
	d->thumb = found.thumb;
	return false;
}

static const char *name_of(struct disassembler *d, uint64_t target)
{
	struct module *module = d->code->module;
	const struct symbol *symbol = symbols_find(module_symbols(module), target);
	const char *name = NULL;
	uint64_t start;

	if (symbol) {
		name = alternatives_brief(module, symbol, d->pool);
		return target == symbol->start ? name
					       : pool_format(d->pool, "%s+0x%" PRIx64, name,
							     target - symbol->start);
	}
	if (module_plt_stub(module, target, &start, &name) && name)
		return pool_format(d->pool, "%s@plt", demangle(name, false, d->pool).brief);
	return NULL;
}

/* A direct branch has its target as its last operand, which is then a bare number. */
static bool find_target(const struct disassembler *d, uint64_t *target)
{
	const char *operands = d->instruction->op_str, *comma = strrchr(operands, ',');
	const char *last = comma ? comma + 1 : operands;
	char *end;

	if (!cs_insn_group(d->handle, d->instruction, CS_GRP_JUMP) &&
	    !cs_insn_group(d->handle, d->instruction, CS_GRP_CALL) &&
	    !cs_insn_group(d->handle, d->instruction, CS_GRP_BRANCH_RELATIVE))
		return false;
	last += strspn(last, " #");
	*target = strtoull(last, &end, 0);
	return end != last && !*end;
}

static struct disassembled data_at(struct disassembler *d, uint64_t vaddr)
{
	static const char *const directives[] = { NULL, ".byte", ".short", NULL, ".word" };
	struct cursor in = elf_cursor_at(d->file, vaddr);
	unsigned size = d->file->arch->data_unit;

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
	if (d->file->arch->thumb_bit)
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
	const struct elf_file *file = module_binary(code->module);
	struct disassembler d = {
		.code = code, .file = file, .span = span, .pool = pool, .thumb = thumb
	};
	const struct dialect *dialect = dialects;
	struct analysed found;

	if (!elf_bytes_at(file, span.start, span.end - span.start))
		return fail(err, "its code is not all in %s", file->path);
	while (dialect->machine && dialect->machine != file->machine)
		dialect++;
	if (!dialect->machine || cs_open(dialect->arch, dialect->mode, &d.handle) != CS_ERR_OK)
		return fail(err, "crossprof cannot disassemble code for %s", file->arch->name);
	cs_option(d.handle, CS_OPT_DETAIL, CS_OPT_ON);
	if (dialect->syntax)
		cs_option(d.handle, CS_OPT_SYNTAX, dialect->syntax);
	d.instruction = cs_malloc(d.handle);
	module_code_marks(code->module, span, &d.marks);
	d.is_analysed = code_analyse(code, span.start, MODE_UNKNOWN, &found);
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
