#include "addr2line/placement.h"

#include <string.h>

#include "base/text.h"

#define PAGE 4096
#define ENOUGH_CALLS 4    /* About one random address in ten follows a call. */
#define HANDLER_FRAMES 2  /* A signal handler, and the code that it returns to. */
#define COMMAND_LENGTH 15 /* The kernel cuts a thread's name to this. */

/* A claim that a file's code was at these run-time addresses. */
struct load {
	struct opened_file *opened;
	uint64_t bias;
	size_t calls, misses; /* The return addresses in it that do and do not follow a call. */
};

struct placer {
	struct files *files;
	const struct log_facts *facts;
	struct backtrace trace;
	VECTOR(struct load) weighed;
	VECTOR(struct load) anchors;
};

static const struct elf_file *file_of(const struct opened_file *opened)
{
	return opened && opened->module ? module_file(opened->module) : NULL;
}

static bool holds(struct load load, uint64_t pc)
{
	EACH (segment, file_of(load.opened)->segments)
		if (segment->type == PT_LOAD && segment->flags & PF_X &&
		    pc - load.bias - segment->vaddr <= segment->memory_size)
			return true;
	return false;
}

static bool is_same(struct load a, struct load b)
{
	return a.opened == b.opened && a.bias == b.bias;
}

static struct load weigh(struct placer *placer, struct load load)
{
	EACH (known, placer->weighed)
		if (is_same(*known, load))
			return *known;
	for (size_t i = 0; i < placer->trace.count; i++) {
		const struct address_query *frame = &placer->trace.frames[i];

		if (!frame->is_from_backtrace || !holds(load, frame->offset))
			continue;
		if (files_follows_call(load.opened, frame->offset - load.bias))
			load.calls++;
		else
			load.misses++;
	}
	return *PUSH(placer->weighed) = load;
}

/* A backtrace from a signal handler also holds the interrupted pc, which follows no call. */
static bool is_borne_out(struct load load)
{
	return load.misses <= 1 && load.misses <= load.calls;
}

/* The best of the claims on one address. */
struct choice {
	struct load best;
	size_t claims;
	bool is_tied;
};

static void consider(struct choice *choice, struct load load)
{
	const struct elf_file *file = file_of(load.opened), *best = file_of(choice->best.opened);

	if (file && best && file->inode == best->inode && load.bias == choice->best.bias)
		return;
	choice->claims++;
	if (!file || !is_borne_out(load) || (best && load.calls < choice->best.calls))
		return;
	choice->is_tied = best && load.calls == choice->best.calls;
	choice->best = load;
}

static bool is_settled(const struct choice *choice)
{
	return choice->best.opened && !choice->is_tied &&
	       (choice->best.calls || choice->claims == 1);
}

static bool may_be_in(const struct address_query *frame, const char *path)
{
	return !frame->module || root_names_alike(path_name(frame->module), path_name(path));
}

static struct load load_of_region(struct placer *placer, const struct log_region *region)
{
	struct load load = { .opened =
				     files_open(placer->files, region->path, (struct bytes){ 0 }) };
	const struct elf_file *file = file_of(load.opened);

	if (!file)
		return load;
	load.bias = region->start - module_mapping_vaddr(load.opened->module, region->offset,
							 region->end - region->start, NULL);
	EACH (section, file->sections)
		if (region->starts_at_text && strcmp(section->name, ".text") == 0)
			load.bias = region->start - section->vaddr;
	/* Only another build can seem to have been loaded in the middle of a page. */
	return load.bias % PAGE ? (struct load){ 0 } : weigh(placer, load);
}

static struct choice choose_region(struct placer *placer, const struct address_query *frame)
{
	struct choice choice = { 0 };

	EACH (region, placer->facts->regions) {
		if (frame->offset < region->start || frame->offset >= region->end ||
		    !may_be_in(frame, region->path))
			continue;

		const struct load load = load_of_region(placer, region);

		/* Another crash's map is likely another process's. A first one may lead the log. */
		if (MAX(region->crash, 1) == MAX(frame->crash, 1) || load.calls >= ENOUGH_CALLS)
			consider(&choice, load);
	}
	return choice;
}

static struct opened_file *file_named_by(struct placer *placer, const struct address_query *frame)
{
	const char *name = frame->module ? frame->module : placer->files->executable;

	return name ? files_open(placer->files, name, frame->build_id) : NULL;
}

/* Files are loaded at whole pages. So if the log names the function, and just one of its calls
 * returns to the frame's place in a page, that is the call, and it gives away the load address. */
static void add_anchor(struct placer *placer, const struct address_query *frame)
{
	struct opened_file *opened =
		frame->function && frame->is_from_backtrace ? file_named_by(placer, frame) : NULL;
	const struct elf_file *file = file_of(opened);
	struct load load = { .opened = opened };
	struct span span;
	size_t found = 0;

	if (!file || file->type != ET_DYN || !file->has_code ||
	    !files_find_function(opened, frame->function, &span))
		return;
	for (uint64_t vaddr = span.start + (frame->offset - span.start) % PAGE;
	     found < 2 && code_address(file->arch, vaddr) <= span.end; vaddr += PAGE) {
		if (code_address(file->arch, vaddr) > span.start &&
		    files_follows_call(opened, vaddr)) {
			load.bias = frame->offset - vaddr;
			found++;
		}
	}
	EACH (anchor, placer->anchors)
		if (is_same(*anchor, load))
			return;
	if (found == 1)
		*PUSH(placer->anchors) = weigh(placer, load);
}

static struct choice choose_anchor(struct placer *placer, const struct address_query *frame)
{
	struct choice choice = { 0 };

	EACH (anchor, placer->anchors)
		if (holds(*anchor, frame->offset) && may_be_in(frame, anchor->opened->name))
			consider(&choice, *anchor);
	return choice;
}

/* The kernel reports on every process, so its log may well be about another program. */
static bool is_other_program(struct placer *placer, const struct address_query *frame,
			     const struct opened_file *opened)
{
	const char *command = frame->command, *name = path_name(opened->name);

	if (!command || (starts_with(name, command) &&
			 (strlen(command) == COMMAND_LENGTH || strchr(".", name[strlen(command)]))))
		return false;
	notice(placer->files->notices,
	       "the kernel's log is about a thread called %s, so its addresses are not looked up "
	       "in "
	       "%s. If that is its program, give them as arguments",
	       command, opened->name);
	return true;
}

/* The load has no file if there is none to be had. */
static struct load find_load(struct placer *placer, const struct address_query *frame)
{
	struct choice choice = choose_region(placer, frame);
	const struct load none = { 0 };

	if (choice.claims && !is_settled(&choice))
		notice(placer->files->notices, "some frames are not named, as the log's memory map "
					       "does not fit them and the "
					       "files that were found");
	if (choice.claims)
		return is_settled(&choice) ? choice.best : none;
	choice = choose_anchor(placer, frame);
	if (is_settled(&choice))
		return choice.best;

	const struct load fixed = { .opened = file_named_by(placer, frame) };
	const struct elf_file *file = file_of(fixed.opened);

	if (file && file->type == ET_EXEC && holds(fixed, frame->offset))
		return is_other_program(placer, frame, fixed.opened) ? none : fixed;
	if (file || !fixed.opened)
		notice(placer->files->notices,
		       "some frames have only a run-time address, and the log does not show where "
		       "their file was loaded. Add that process's /proc/PID/maps, or gdb's `info "
		       "proc "
		       "mappings`, to the log%s",
		       placer->files->executable ? "" : ", and give the program with -e");
	return none;
}

/* Where glog cannot read the pc it prints 0, and the pc is one of the first frames. If it starts a
 * function, and the code before that ends in a call, it may as well be a return address. */
static bool is_ambiguous(struct backtrace trace, size_t index, struct load load)
{
	const struct address_query *frame = &trace.frames[index];
	const uint64_t vaddr = frame->offset - load.bias;

	return trace.frames->number == 0 && !trace.frames->offset && frame->number == UNNUMBERED &&
	       index <= HANDLER_FRAMES + 1 && files_follows_call(load.opened, vaddr) &&
	       symbols_starting_at(module_symbols(load.opened->module),
				   code_address(file_of(load.opened)->arch, vaddr));
}

void placement_place(struct files *files, const struct log_facts *facts, struct backtrace trace,
		     size_t first, struct address_query *placed)
{
	struct placer placer = { .files = files, .facts = facts, .trace = trace };

	for (size_t i = 0; i < trace.count; i++)
		add_anchor(&placer, &trace.frames[i]);
	for (size_t i = first; i < trace.count; i++, placed++) {
		const struct load load = find_load(&placer, &trace.frames[i]);

		*placed = trace.frames[i];
		if (!load.opened || is_ambiguous(trace, i, load))
			continue;
		placed->kind = QUERY_LINKED;
		placed->module = load.opened->name;
		placed->build_id = load.opened->build_id;
		placed->offset -= load.bias;
	}
	RELEASE(placer.weighed);
	RELEASE(placer.anchors);
}
