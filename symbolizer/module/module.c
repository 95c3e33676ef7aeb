#include "module/module.h"

#include <string.h>

#include "base/compression.h"
#include "base/text.h"
#include "elf/stubs.h"
#include "go/source.h"

#define LARGEST_PAGE 0x10000ull
#define SMALLEST_PAGE 0x1000ull

struct exported {
	uint64_t name_hash, address;
	bool is_ifunc;
};

struct module {
	struct module_files files;
	struct search *search;
	struct notices *notices;
	struct elf_file *mini_debug;
	uint64_t debug_shift; /* Prelinking moves a binary, but not its debug file. */
	struct symbols symbols;
	variable_list variables;
	import_list imports;
	VECTOR(struct exported) exports;
	struct cfi *cfi, *debug_cfi;
	struct debug_info *dwarf;
	struct go_table *go;
	struct go_source go_source;
	bool has_symbols, has_variables, has_imports, has_exports, has_cfi, has_dwarf, has_go;
};

struct module *module_open(struct module_files files, struct search *search,
			   struct notices *notices)
{
	struct module *module = allocate(1, sizeof(*module));
	const struct segment *loaded = files.binary ? elf_segment(files.binary, PT_LOAD) : NULL;
	const struct segment *linked = files.debug ? elf_segment(files.debug, PT_LOAD) : NULL;

	*module = (struct module){ .files = files, .search = search, .notices = notices };
	if (loaded && linked)
		module->debug_shift = linked->vaddr - loaded->vaddr;
	return module;
}

void module_close(struct module *module)
{
	debug_info_close(module->dwarf);
	cfi_close(module->cfi);
	cfi_close(module->debug_cfi);
	symbols_deinit(&module->symbols);
	RELEASE(module->variables);
	go_table_close(module->go);
	RELEASE(module->imports);
	RELEASE(module->exports);
	elf_file_close(module->mini_debug);
	module_files_deinit(&module->files);
	free(module);
}

const struct module_files *module_files(const struct module *module)
{
	return &module->files;
}

const struct elf_file *module_binary(const struct module *module)
{
	return module->files.binary;
}

const struct elf_file *module_file(const struct module *module)
{
	return module->files.binary ? module->files.binary : module->files.debug;
}

uint64_t module_mapping_vaddr(const struct module *module, uint64_t offset, uint64_t size,
			      const uint64_t *recorded)
{
	const struct elf_file *binary = module->files.binary, *debug = module->files.debug;
	const struct segment *code = binary ? identity_segment(binary, offset, size) : NULL;

	if (code)
		return code->vaddr - code->offset + offset;
	if (binary || !debug)
		return recorded ? *recorded : offset;
	/* A debug file's offsets mean nothing. */
	EACH (segment, debug->segments) {
		if (segment->type != PT_LOAD || !(segment->flags & PF_X))
			continue;
		if (recorded && *recorded >= (segment->vaddr & -LARGEST_PAGE) &&
		    *recorded < segment->vaddr + segment->memory_size)
			return *recorded;
		code = code ? code : segment;
	}
	return code ? code->vaddr & -SMALLEST_PAGE : offset;
}

/* MiniDebugInfo: a small ELF file of symbols, compressed with xz into a section. */
static void open_mini_debug(struct module *module)
{
	const struct elf_file *binary = module->files.binary;
	struct bytes compressed = elf_section_cursor(binary, ".gnu_debugdata").bytes;
	byte_buffer plain = { 0 };
	struct error err;

	if (!compressed.size)
		return;
	if (decompress(COMPRESSION_XZ, compressed, &plain, &err))
		module->mini_debug = elf_file_open_bytes(
			binary->path, (struct bytes){ plain.at, plain.count }, &err);
	if (!module->mini_debug)
		notice(module->notices, "%s: cannot read its MiniDebugInfo: %s", binary->path,
		       err.text);
	RELEASE(plain);
}

const struct go_table *module_go_table(struct module *module)
{
	if (!module->has_go && module->files.binary)
		module->go = go_table_open(module->files.binary, module->notices);
	module->has_go = true;
	return module->go;
}

const struct symbols *module_symbols(struct module *module)
{
	if (module->has_symbols)
		return &module->symbols;
	module->has_symbols = true;
	if (module->files.debug)
		symbols_add(&module->symbols, module->files.debug);
	EACH (symbol, module->symbols.list)
		symbol->start -= module->debug_shift;
	if (module->files.binary) {
		symbols_add(&module->symbols, module->files.binary);
		if (!module->symbols.has_statics)
			open_mini_debug(module);
	}
	if (module->mini_debug)
		symbols_add(&module->symbols, module->mini_debug);
	if (module_go_table(module))
		go_add_symbols(module->go, &module->symbols);
	symbols_finish(&module->symbols);
	return &module->symbols;
}

const struct variable *module_variable_at(struct module *module, uint64_t vaddr)
{
	if (!module->has_variables) {
		if (module->files.debug)
			variables_add(&module->variables, module->files.debug, module->debug_shift);
		if (module->files.binary)
			variables_add(&module->variables, module->files.binary, 0);
		variables_finish(&module->variables);
		module->has_variables = true;
	}
	return variables_find(&module->variables, vaddr);
}

void module_list_aliases(struct module *module, struct symbols *all)
{
	symbols_add(all, module->files.binary);
	if (module->files.debug && !module->debug_shift)
		symbols_add(all, module->files.debug);
	if (module_go_table(module))
		go_add_symbols(module->go, all);
}

static void load_cfi(struct module *module)
{
	if (module->has_cfi)
		return;
	module->has_cfi = true;
	if (module->files.binary)
		module->cfi = cfi_open(module->files.binary, module->notices);
	if (module->files.debug)
		module->debug_cfi = cfi_open(module->files.debug, module->notices);
}

bool module_function_span(struct module *module, uint64_t vaddr, struct span *span)
{
	load_cfi(module);
	if (cfi_function(module->cfi, vaddr, span))
		return true;
	if (cfi_function(module->debug_cfi, vaddr + module->debug_shift, span)) {
		span->start -= module->debug_shift;
		span->end -= module->debug_shift;
		return true;
	}

	const struct symbol *symbol = symbols_find(module_symbols(module), vaddr);

	if (symbol)
		*span = (struct span){ symbol->start, symbol->start + symbol->size };
	return symbol;
}

void module_code_marks(const struct module *module, struct span span, code_mark_list *marks)
{
	symbols_list_marks(module->files.binary, span, marks);
	if (!marks->count && module->files.debug && !module->debug_shift)
		symbols_list_marks(module->files.debug, span, marks);
}

bool module_frame_rule(struct module *module, uint64_t vaddr, struct frame_rule *rule)
{
	struct go_function function;

	/* Go's .debug_frame only repeats the frame sizes of its table, even where they are wrong.
	 */
	if (go_function_at(module_go_table(module), vaddr, &function) &&
	    function.values[GO_FRAME_SIZES])
		return false;
	load_cfi(module);
	return cfi_rule(module->cfi, vaddr, rule) ||
	       cfi_rule(module->debug_cfi, vaddr + module->debug_shift, rule);
}

const struct import *module_import_at(struct module *module, uint64_t slot)
{
	if (!module->has_imports)
		elf_list_imports(module->files.binary, &module->imports);
	module->has_imports = true;

	const size_t rank = RANK(module->imports, slot);

	return rank && module->imports.at[rank - 1].slot == slot ? &module->imports.at[rank - 1]
								 : NULL;
}

bool module_plt_stub(struct module *module, uint64_t vaddr, uint64_t *start, const char **name)
{
	const struct elf_file *binary = module->files.binary;
	struct plt_stub stub;

	if (!binary || !elf_plt_stub_at(binary, vaddr, &stub))
		return false;

	const struct import *import = module_import_at(module, stub.slot);

	if (!import)
		return false;

	uint64_t resolver = code_address(binary->arch, import->resolver);
	const struct symbol *ifunc = symbols_starting_at(module_symbols(module), resolver);

	*start = stub.start;
	*name = import->name ? import->name : ifunc && ifunc->is_ifunc ? ifunc->name : NULL;
	return true;
}

static void load_exports(struct module *module)
{
	const struct elf_file *binary = module->files.binary;
	struct symbol_source source = elf_dynamic_symbols(binary);
	struct elf_symbol symbol;

	for (uint64_t index = 1; elf_symbol_at(binary, &source, index, &symbol); index++)
		if (symbol.section != SHN_UNDEF &&
		    (symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC))
			*PUSH(module->exports) =
				(struct exported){ hash_bytes(symbol.name, strlen(symbol.name)),
						   symbol.value, symbol.type == STT_GNU_IFUNC };
	SORT_BY_KEY(module->exports);
}

bool module_exports(struct module *module, const char *name, address_list *addresses)
{
	uint64_t hash = hash_bytes(name, strlen(name));

	if (!module->has_exports && module->files.binary)
		load_exports(module);
	module->has_exports = true;
	for (size_t i = RANK(module->exports, hash);
	     i-- && module->exports.at[i].name_hash == hash;) {
		if (module->exports.at[i].is_ifunc)
			return false;
		*PUSH(*addresses) = module->exports.at[i].address;
	}
	return true;
}

static struct elf_file *dwarf_file(const struct module *module)
{
	return module->files.debug ? module->files.debug : module->files.binary;
}

static struct elf_file *find_companion(void *arg, const struct companion *wanted)
{
	struct module *module = arg;
	struct pool *pool = &module->search->pool;
	const struct elf_file *owner = dwarf_file(module);
	const char *path = wanted->name;

	if (wanted->kind == COMPANION_PACKAGE) {
		owner = module_file(module);
		path = pool_format(pool, "%s.dwp", path_name(owner->path));
	} else if (wanted->kind == COMPANION_SPLIT && *path != '/' && wanted->directory) {
		path = pool_format(pool, "%s/%s", wanted->directory, path);
	}
	return locate_companion(module->search, &module->files, owner, path, wanted->id,
				module->notices);
}

static void load_dwarf(struct module *module)
{
	if (!module->has_dwarf && dwarf_file(module))
		module->dwarf = debug_info_open(dwarf_file(module), find_companion, module,
						module->notices);
	module->has_dwarf = true;
}

struct debug_info *module_debug_info(struct module *module, uint64_t *shift)
{
	load_dwarf(module);
	*shift = module->debug_shift;
	return module->dwarf;
}

void module_prepare_dwarf(struct module *module)
{
	load_dwarf(module);
	if (module->dwarf)
		debug_info_prepare(module->dwarf);
}

void module_prefetch(struct module *module, address_list vaddrs, bool with_lines)
{
	load_dwarf(module);
	EACH (vaddr, vaddrs)
		*vaddr += module->debug_shift;
	if (module->dwarf)
		debug_info_prefetch(module->dwarf, vaddrs, with_lines);
}

void module_stop_workers(struct module *module)
{
	if (module->dwarf)
		debug_info_stop_workers(module->dwarf);
}

size_t module_source_frames(struct module *module, uint64_t vaddr,
			    struct source_frame frames[MODULE_MAX_INLINED])
{
	load_dwarf(module);

	size_t count = module->dwarf ? debug_info_frames(module->dwarf, vaddr + module->debug_shift,
							 frames)
				     : 0;

	if (count && frames[count - 1].start)
		frames[count - 1].start -= module->debug_shift;
	if (count || !module_go_table(module))
		return count;
	if (!module->go_source.table)
		module->go_source = go_source_of(module->go);
	return go_source_frames(&module->go_source, vaddr, frames);
}

struct module_contents module_survey(struct module *module)
{
	const struct elf_file *binary = module->files.binary;
	const struct symbols *symbols = module_symbols(module);

	load_cfi(module);
	load_dwarf(module);
	if (module->dwarf)
		debug_info_find_companions(module->dwarf);

	bool debug_frame =
		cfi_has_debug_frame(module->cfi) || cfi_has_debug_frame(module->debug_cfi);

	return (struct module_contents){
		.exports = symbols->list.count,
		.symbols = symbols->has_statics || module->go,
		.lines = module->go || (module->dwarf && debug_info_is_readable(module->dwarf)),
		.debug_frame = debug_frame,
		.eh_frame = module->cfi && binary && elf_segment(binary, PT_GNU_EH_FRAME),
		.exidx = binary && binary->arch->thumb_bit && elf_segment(binary, PT_ARM_EXIDX),
	};
}
