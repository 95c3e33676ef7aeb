#include "dwarf/units.h"

#include <inttypes.h>
#include <string.h>

#include "dwarf/lines.h"

struct unit_span {
	uint64_t start, end;
	uint64_t reach; /* The highest end up to here, as units may overlap. */
	size_t unit;
};

struct units {
	struct elf_file *file;
	struct reader *reader;
	companion_finder *find;
	void *arg;
	struct notices *notices;
	unit_list units;
	VECTOR(struct unit_span) spans;
	struct reader *package, *package_anchor;
	enum linker linker;
	bool package_sought, all_listed;
	bool traces; /* CROSSPROF_TRACE_LIBDWARF is set. */
};

static bool read_shared_link(const struct elf_file *file, struct companion *wanted)
{
	struct cursor in = elf_section_cursor(file, ".gnu_debugaltlink");

	*wanted = (struct companion){ .kind = COMPANION_SHARED, .name = cursor_string(&in) };
	wanted->id = cursor_bytes(&in, cursor_remaining(&in));
	return !in.bad;
}

static void open_shared(struct units *info)
{
	struct companion wanted;
	struct error err = { "it was not found; add its directory with --debug-dir" };

	if (elf_section(info->file, ".debug_sup"))
		notice(info->notices,
		       "%s: inlined functions are not named: libdwarf cannot follow the links of "
		       "dwz -5",
		       info->file->path);
	if (!read_shared_link(info->file, &wanted))
		return;

	struct elf_file *file = info->find(info->arg, &wanted);
	struct reader *shared = file ? reader_open(file, &err) : NULL;

	if (shared && reader_tie(info->reader, shared)) {
		info->reader->shared = shared;
		return;
	}
	notice(info->notices, "%s: some inlined functions are not named: they are in %s: %s",
	       info->file->path, wanted.name, err.text);
}

static void add_unit(struct units *info, const struct die *die)
{
	struct reader *reader = info->reader;
	struct unit *unit = *PUSH(info->units) = pool_allocate(&reader->pool, sizeof(*unit));
	span_list spans = { 0 };

	unit->files = (struct file_numbering){ reader, die->offset };
	line_table_init(&unit->lines, info->file);
	scopes_init(&unit->scopes, die, info->file);
	die_ranges(die, unit->scopes.base, &spans);
	/* DWARF 2 has no ranges, so a unit in several sections says nothing of its extent. */
	if (!spans.count && die_version(die) == 2) {
		lines_read(die, &unit->lines);
		unit->has_lines = true;
		EACH (run, unit->lines.runs)
			span_add(&spans, run->start, run->end);
	}
	EACH (span, spans)
		if (elf_code_span(info->file, span->start))
			*PUSH(info->spans) = (struct unit_span){ span->start, span->end, 0,
								 info->units.count - 1 };
	RELEASE(spans);
}

enum linker units_linker(const struct units *info)
{
	return info->linker;
}

struct units *units_open(struct elf_file *file, companion_finder *find, void *arg,
			 struct notices *notices)
{
	struct error err;
	struct reader *reader = reader_open(file, &err);

	if (!reader) {
		notice(notices, "%s: no lines or inlined functions: cannot read its DWARF: %s",
		       file->path, err.text);
		return NULL;
	}

	struct units *info = allocate(1, sizeof(*info));

	*info = (struct units){ file, reader, find, arg, .notices = notices };
	info->linker = elf_linker(file);
	info->traces = getenv("CROSSPROF_TRACE_LIBDWARF");
	open_shared(info);
	return info;
}

/* False at the end. The spans need sorting afterwards. */
static bool list_next(struct units *info)
{
	struct die die;

	if (info->all_listed || !die_next_unit(info->reader, &die))
		info->all_listed = true;
	else if (die.tag != DW_TAG_partial_unit)
		add_unit(info, &die);
	return !info->all_listed;
}

static void sort_spans(struct units *info)
{
	uint64_t reach = 0;

	SORT_BY_KEY(info->spans);
	EACH (span, info->spans)
		span->reach = reach = MAX(reach, span->end);
}

static void list_all(struct units *info)
{
	if (info->all_listed)
		return;
	while (list_next(info))
		continue;
	sort_spans(info);
}

/* If several units claim an address, the linker kept the copy from the first of them. */
static struct unit *unit_at(const struct units *info, uint64_t vaddr, address_list *all)
{
	size_t best = SIZE_MAX;

	for (size_t rank = RANK(info->spans, vaddr); rank && info->spans.at[rank - 1].reach > vaddr;
	     rank--) {
		if (vaddr >= info->spans.at[rank - 1].end)
			continue;
		best = MIN(best, info->spans.at[rank - 1].unit);
		if (all)
			*PUSH(*all) = info->spans.at[rank - 1].unit;
	}
	return best == SIZE_MAX ? NULL : info->units.at[best];
}

typedef void unit_visitor(void *arg, struct unit *unit, uint64_t vaddr);

/* Calls `visit` once for each address, with its unit or null, and lists no more units than that
 * takes. A new unit is visited before the next is listed, while it is in the processor's cache.
 * libdwarf 20210528 also finds a DIE of the last listed unit at once, but searches for any other.
 */
static void find_units(struct units *info, address_list vaddrs, unit_visitor *visit, void *arg)
{
	/* Any later unit may have a function that gold folded into an earlier one's. */
	if (info->linker == LINKER_GOLD)
		list_all(info);

	const size_t sorted = info->spans.count;
	bool *visited = allocate(vaddrs.count, sizeof(*visited));
	size_t left = vaddrs.count;

	for (size_t i = 0; i < vaddrs.count; i++) {
		struct unit *unit = unit_at(info, vaddrs.at[i], NULL);

		visited[i] = unit;
		left -= visited[i];
		if (unit)
			visit(arg, unit, vaddrs.at[i]);
	}
	for (size_t next = sorted; left && list_next(info);) {
		for (; next < info->spans.count; next++) {
			const struct unit_span *span = &info->spans.at[next];

			for (size_t i = span->start ? RANK(vaddrs, span->start - 1) : 0;
			     i < vaddrs.count && vaddrs.at[i] < span->end; visited[i++] = true) {
				left -= !visited[i];
				if (!visited[i])
					visit(arg, info->units.at[span->unit], vaddrs.at[i]);
			}
		}
		/* Most units are not asked about again, and the next one can use the memory. */
		if (left && info->units.count)
			unit_trim(info->units.at[info->units.count - 1]);
	}
	if (info->spans.count > sorted)
		sort_spans(info);
	for (size_t i = 0; i < vaddrs.count; i++)
		if (!visited[i])
			visit(arg, NULL, vaddrs.at[i]);
	free(visited);
}

static void ignore_unit(void *arg UNUSED, struct unit *unit UNUSED, uint64_t vaddr UNUSED)
{
}

unit_list units_claiming(struct units *info, uint64_t vaddr)
{
	address_list numbers = { 0 };
	unit_list list = { 0 };

	find_units(info, (address_list){ &vaddr, 1, 1 }, ignore_unit, NULL);
	unit_at(info, vaddr, &numbers);
	SORT_BY_KEY(numbers);
	EACH (number, numbers)
		if (!list.count || info->linker == LINKER_GOLD)
			*PUSH(list) = info->units.at[*number];
	RELEASE(numbers);
	return list;
}

unit_list units_all(struct units *info)
{
	unit_list list = { 0 };

	list_all(info);
	EACH (unit, info->units)
		*PUSH(list) = *unit;
	return list;
}

static struct reader *open_tied(struct units *info, const struct companion *wanted,
				struct reader **anchor)
{
	struct elf_file *file = info->find(info->arg, wanted);
	struct error err;
	struct reader *reader = file && READER_READS_SPLIT_DWARF ? reader_open(file, &err) : NULL;

	*anchor = reader ? reader_open(info->file, &err) : NULL;
	if (!*anchor || !reader_tie(reader, *anchor))
		return NULL;
	/* The quick passes do not read split units. */
	reader->no_die_pass = reader->no_line_pass = true;
	return reader;
}

/* Returns the split unit with `id`, from the package or else from its own file. */
static Dwarf_Die find_split(struct units *info, struct unit *unit, const struct companion *wanted,
			    Dwarf_Sig8 *id, struct reader **reader)
{
	Dwarf_Die die = NULL;
	Dwarf_Sig8 found;
	uint64_t next;

	if (!info->package_sought)
		info->package = open_tied(info, &(struct companion){ .kind = COMPANION_PACKAGE },
					  &info->package_anchor);
	info->package_sought = true;
	*reader = info->package;
	if (*reader && reader_ok(*reader, dwarf_die_from_hash_signature((*reader)->debug, id, "cu",
									&die, &(*reader)->error)))
		return die;
	*reader = unit->split = open_tied(info, wanted, &unit->anchor);
	for (; *reader && (die = reader_next_unit(*reader, &next)); reader_release(die))
		if (reader_split_id(*reader, die, &found) && memcmp(&found, id, sizeof(found)) == 0)
			return die;
	return NULL;
}

static void load_split(struct units *info, struct unit *unit, const struct die *skeleton)
{
	struct companion wanted = { COMPANION_SPLIT,
				    die_string(skeleton, DW_AT_dwo_name),
				    die_string(skeleton, DW_AT_comp_dir),
				    { 0 } };
	struct reader *reader = NULL;
	Dwarf_Sig8 id = { 0 };

	if (!wanted.name)
		wanted.name = die_string(skeleton, DW_AT_GNU_dwo_name);
	if (!wanted.name)
		return;
	if (die_handle(skeleton))
		reader_split_id(info->reader, die_handle(skeleton), &id);

	Dwarf_Die found = find_split(info, unit, &wanted, &id, &reader);
	struct die root;

	if (die_adopt(reader, found, &root)) {
		scopes_use_split(&unit->scopes, &root);
	} else if (READER_READS_SPLIT_DWARF) {
		notice(info->notices,
		       "%s: inlined functions are not shown: the .dwo or .dwp files of this build "
		       "were not found; add their directory with --debug-dir",
		       info->file->path);
	} else {
		notice(info->notices,
		       "%s: inlined functions are not shown: libdwarf %s misreads .dwo and .dwp "
		       "files; build crossprof with libdwarf 2",
		       info->file->path, dwarf_package_version());
	}
}

void units_load(struct units *info, struct unit *unit, bool with_lines)
{
	bool lacks_lines = with_lines && !unit->has_lines;
	struct die die;
	const bool found =
		(lacks_lines || !unit->loaded) && die_at(info->reader, unit->files.unit, &die);

	if (found && lacks_lines)
		lines_read(&die, &unit->lines);
	if (found && !unit->loaded) {
		const char *name = die_string(&die, DW_AT_name);

		unit->is_link_time = name && strcmp(name, "<artificial>") == 0;
		load_split(info, unit, &die);
	}
	unit->loaded = true;
	unit->has_lines |= with_lines;
}

void units_find_companions(struct units *info)
{
	list_all(info);
	EACH (unit, info->units)
		units_load(info, *unit, false);
}

/* The quick passes give way to libdwarf silently, so this is the only way to see that they ran. */
static void trace(struct units *info, struct unit *unit)
{
	if (unit->scopes.reader->read_dies)
		notice(info->notices, "%s: libdwarf read the DIEs of unit %#" PRIx64,
		       info->file->path, unit->files.unit);
	if (info->reader->read_lines)
		notice(info->notices, "%s: libdwarf read the line table of unit %#" PRIx64,
		       info->file->path, unit->files.unit);
	unit->scopes.reader->read_dies = info->reader->read_lines = false;
}

struct look_up {
	struct units *info;
	bool with_lines;
	struct answer_sink sink;
};

static void answer(void *arg, struct unit *unit, uint64_t vaddr)
{
	const struct look_up *look_up = arg;
	struct units *info = look_up->info;
	struct source_frame frames[MAX_SOURCE_FRAMES];
	address_list claiming = { 0 };
	size_t count = 0, functions;

	if (info->linker == LINKER_GOLD)
		unit_at(info, vaddr, &claiming);
	if (unit) {
		units_load(info, unit, look_up->with_lines);
		count = unit_frames(unit, scopes_functions_at(&unit->scopes, vaddr, &functions),
				    vaddr, frames);
		if (count)
			frames[count - 1].may_share = functions > 1 || claiming.count > 1;
		if (info->traces)
			trace(info, unit);
	}
	RELEASE(claiming);
	look_up->sink.put(look_up->sink.arg, (struct answer_head){ vaddr, 0 }, frames, count);
}

void units_look_up(struct units *info, address_list vaddrs, bool with_lines,
		   struct answer_sink sink)
{
	find_units(info, vaddrs, answer, &(struct look_up){ info, with_lines, sink });
	if (info->reader->damaged)
		notice(info->notices,
		       "%s: part of its DWARF cannot be read, so some lines or inlined functions "
		       "are missing",
		       info->file->path);
	info->reader->damaged = false;
}
