#include "profile/kernel_file.h"

#include <string.h>

#include "base/compression.h"
#include "base/file.h"
#include "base/lines.h"
#include "shared/kallsyms.h"

#define HOW_TO_SAVE "On the board, run `cat /proc/kallsyms > kallsyms` as root"

struct parser {
	struct kernel_file *file;
	VECTOR(struct kallsyms_symbol) symbols; /* Their names are in the file's pool. */
	const char *module;                     /* That of the symbols that are being joined. */
	size_t zeros;
	size_t first_stray; /* The first other line that stands between two symbols, or 0. */
	bool is_cut;
};

static struct wire_bytes interned(struct pool *pool, struct wire_bytes text)
{
	return (struct wire_bytes){ pool_intern_bytes(pool, text.data, text.size), text.size };
}

static void add_symbol(struct parser *parser, struct kallsyms_symbol symbol)
{
	struct kernel_file *file = parser->file;

	parser->zeros += !symbol.address;
	if (symbol.role == KALLSYMS_LABEL)
		return;

	uint64_t *landmark = *symbol.name.data != '_' || symbol.module.size  ? NULL
			     : kallsyms_matches_any(symbol.name, "_text\0")  ? &file->text
			     : kallsyms_matches_any(symbol.name, "_stext\0") ? &file->stext
			     : kallsyms_matches_any(symbol.name, "_etext\0") ? &file->etext
			     : kallsyms_matches_any(symbol.name, "_edata\0") ? &file->edata
									     : NULL;

	if (landmark)
		*landmark = symbol.address;
	symbol.name.size = symbol.role == KALLSYMS_FUNCTION ? symbol.name.size : 0;
	symbol.name = interned(&file->pool, symbol.name);
	symbol.module = interned(&file->pool, symbol.module);
	*PUSH(parser->symbols) = symbol;
}

/* A terminal's log has a prompt before and after the symbols. */
static void read_lines(struct parser *parser, struct bytes text)
{
	struct line_reader lines;
	struct kallsyms_symbol symbol;
	size_t stray = 0;

	line_reader_init(&lines, text);
	for (const char *line; parser->symbols.count <= KERNEL_FILE_MAX_SYMBOLS &&
			       (line = line_next_shown(&lines));) {
		if (!kallsyms_parse(line, strlen(line), &symbol)) {
			/* nm lists undefined symbols with no address. */
			if (!stray && *line && *line != ' ' && parser->symbols.count)
				stray = lines.number;
			continue;
		}
		if (!parser->first_stray)
			parser->first_stray = stray;
		/* Its name may be cut short, but it still ends the function before it. */
		if (lines.unended && !symbol.module.size && symbol.role == KALLSYMS_FUNCTION)
			symbol.role = KALLSYMS_BOUNDARY;
		add_symbol(parser, symbol);
	}
	line_reader_deinit(&lines);
}

static void add_function(void *arg, uint64_t start, uint64_t end, struct wire_bytes name)
{
	struct parser *parser = arg;
	struct kernel_file *file = parser->file;
	const char *module = parser->module;
	union map_value *first =
		map_slot(&file->module_starts, hash_bytes(module, strlen(module)), strlen(module));

	if (!first->number)
		first->number = start;
	/* These have no end of their own, and their addresses are soon used again. */
	if (strcmp(module, "bpf") != 0 && strncmp(module, "__builtin__", 11) != 0)
		*PUSH(file->functions) = (struct kernel_function){
			start, end, pool_intern_bytes(&file->pool, name.data, name.size), module
		};
}

static void join_symbols(struct parser *parser)
{
	struct kallsyms_joiner joiner = { .take = add_function, .arg = parser };

	SORT(parser->symbols, compare_first_u64);
	EACH (symbol, parser->symbols) {
		if ((const char *)symbol->module.data != parser->module)
			kallsyms_join_last(&joiner, symbol->address);
		parser->module = (const char *)symbol->module.data;
		kallsyms_join(&joiner, symbol);
	}

	/* The kernel's text never ends with a function, so here the file was cut. */
	parser->is_cut = joiner.best.role == KALLSYMS_FUNCTION && !joiner.best.module.size;
	if (!parser->is_cut)
		kallsyms_join_last(&joiner, UINT64_MAX);
}

static bool judge(const struct parser *parser, struct notices *notices, struct error *err)
{
	const struct kernel_file *file = parser->file;

	if (parser->symbols.count > KERNEL_FILE_MAX_SYMBOLS)
		return fail(err, "%s: it has more than %u symbols, which is the limit", file->path,
			    KERNEL_FILE_MAX_SYMBOLS);
	if (!file->functions.count && parser->zeros)
		return fail(err,
			    "%s: its addresses are all zero, as the kernel hid them. " HOW_TO_SAVE
			    ", with kernel.kptr_restrict set to 0 or 1",
			    file->path);
	if (!file->functions.count)
		return fail(err,
			    "%s: it names no kernel function. --kallsyms takes a System.map or a "
			    "copy of /proc/kallsyms. " HOW_TO_SAVE,
			    file->path);
	/* Where a line is missing, its addresses would get the name before it. */
	if (parser->first_stray)
		return fail(
			err,
			"%s:%zu: this line is no symbol, so names could be wrong. If it is only "
			"a stray message, delete it. Otherwise copy the file again",
			file->path, parser->first_stray);
	if (parser->is_cut || (file->stext && !file->etext))
		notice(notices, "%s: it is cut short, so some kernel functions will have no name",
		       file->path);
	return true;
}

static bool parse_text(struct kernel_file *file, struct bytes text, struct notices *notices,
		       struct error *err)
{
	struct parser parser = { .file = file };

	if (!text.size)
		return fail(err,
			    "%s: it is empty, as scp and sftp leave a copy of a file in "
			    "/proc. " HOW_TO_SAVE ", and copy that",
			    file->path);
	if (bytes_start_with(text, "\177ELF"))
		return fail(err,
			    "%s: it is an ELF file. For --kallsyms, list its symbols with "
			    "`nm -n vmlinux > System.map`",
			    file->path);
	if (!text_check_encoding(file->path, text, err))
		return false;
	read_lines(&parser, text);
	join_symbols(&parser);

	const bool is_usable = judge(&parser, notices, err);

	RELEASE(parser.symbols);
	return is_usable;
}

bool kernel_file_parse(struct kernel_file *file, const char *path, struct bytes contents,
		       struct notices *notices, struct error *err)
{
	*file = (struct kernel_file){ 0 };
	file->path = pool_intern(&file->pool, path);
	if (!bytes_start_with(contents, "\x1f\x8b"))
		return parse_text(file, contents, notices, err);

	byte_buffer plain = { 0 };
	struct error cause;
	const bool is_read =
		decompress(COMPRESSION_ZLIB, contents, &plain, &cause)
			? parse_text(file, (struct bytes){ plain.at, plain.count }, notices, err)
			: fail(err, "%s: %s", path, cause.text);

	RELEASE(plain);
	return is_read;
}

bool kernel_file_read(struct kernel_file *file, const char *path, struct notices *notices,
		      struct error *err)
{
	byte_buffer contents;

	*file = (struct kernel_file){ 0 };

	const bool is_read =
		file_read(path, &contents, err) &&
		kernel_file_parse(file, path, (struct bytes){ contents.at, contents.count },
				  notices, err);

	RELEASE(contents);
	return is_read;
}

const struct kernel_function *kernel_file_find(const struct kernel_file *file, uint64_t address)
{
	const size_t rank = RANK(file->functions, address);

	return rank && address < file->functions.at[rank - 1].end ? &file->functions.at[rank - 1]
								  : NULL;
}

uint64_t kernel_file_module_start(const struct kernel_file *file, const char *module)
{
	return map_get(&file->module_starts, hash_bytes(module, strlen(module)), strlen(module))
		.number;
}

void kernel_file_deinit(struct kernel_file *file)
{
	RELEASE(file->functions);
	map_deinit(&file->module_starts);
	pool_deinit(&file->pool);
}
