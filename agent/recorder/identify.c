#include "recorder/identify.h"

#include <sys/stat.h>

#include "runtime/allocate.h"
#include "runtime/start.h"
#include "runtime/strings.h"
#include "runtime/system.h"

struct search {
	const struct process *process;
	const struct code_mapping *mapping;
	struct mapped_file *file;
	/* From /proc/PID/maps: the mapping as it is now, and the start of the file's first page. */
	uint64_t start, end, header, header_inode;
	bool has_header;
};

static bool keep_facts(struct mapped_file *file, const struct file_facts *facts)
{
	const struct file_key *key = &file->key;

	if (key->build_id_size &&
	    (facts->build_id_size != key->build_id_size ||
	     __builtin_memcmp(facts->build_id, key->build_id, key->build_id_size) != 0))
		return false;
	file->facts = reallocate(file->facts, 1, sizeof(*facts));
	*file->facts = *facts;
	return true;
}

/*
 * On overlayfs and btrfs, stat gives another device than the mapping has. So where the path is
 * known to be the process's own, the inode's number is proof enough.
 */
static bool try_path(struct mapped_file *file, const char *root, const char *rest, bool is_own)
{
	const struct file_key *key = &file->key;
	char path[SYS_PATH_MAX];
	struct file_facts facts;
	struct sys_file found;

	/* Opening a device could act on it. */
	if (text_format(path, sizeof(path), "%s%s", root, rest) == sizeof(path) ||
	    sys_stat(SYS_CWD, path, &found) || !S_ISREG(found.mode))
		return false;
	if (!key->build_id_size &&
	    (found.inode != key->inode || (found.device != key->device && !is_own)))
		return false;

	const struct file_view view = { .fd = proc_open("%s", path) };

	if (view.fd < 0)
		return false;

	const uint64_t stamp = sys_file_stamp(view.fd);
	bool is_found = file->facts && file->facts->stamp == stamp;

	if (!is_found && file_facts_read(&view, &facts)) {
		facts.stamp = stamp;
		is_found = keep_facts(file, &facts);
	}
	sys(close, view.fd);
	return is_found;
}

static bool try_in_proc(struct mapped_file *file, uint32_t pid, const char *link, const char *rest)
{
	char root[80];

	text_format(root, sizeof(root), "/proc/%u/%s", pid, link);
	return try_path(file, root, rest, true);
}

static void find_in_maps(char *line, void *arg)
{
	struct search *search = arg;
	const struct file_key *key = &search->file->key;
	struct proc_mapping listed;

	proc_parse_mapping(line, &listed);
	if (listed.start > search->mapping->start || !listed.inode ||
	    (!key->build_id_size && listed.inode != key->inode))
		return;
	if (!listed.offset) {
		search->header = listed.start;
		search->header_inode = listed.inode;
	}
	if (listed.end > search->mapping->start) {
		search->start = listed.start;
		search->end = listed.end;
		search->has_header = search->header_inode == listed.inode;
	}
}

static char *put_hex(char *out, uint64_t value)
{
	if (value >> 4)
		out = put_hex(out, value >> 4);
	*out++ = "0123456789abcdef"[value & 15];
	return out;
}

/* For a file that has no path any more. Only root may open map_files. */
static bool try_mapping(struct search *search, uint32_t pid)
{
	char link[64] = "map_files/";
	struct file_facts facts;

	search->end = 0;
	if (!proc_visit_lines(proc_open("/proc/%u/maps", pid), find_in_maps, search) ||
	    !search->end)
		return false;

	char *end = put_hex(link + text_length(link), search->start);

	*end = '-';
	*put_hex(end + 1, search->end) = '\0';
	if (try_in_proc(search->file, pid, link, ""))
		return true;
	/* Reading a device's memory could act on it. */
	if (!search->has_header || text_after(search->file->path, "/dev/"))
		return false;

	const struct file_view view = { proc_open("/proc/%u/mem", pid), search->header,
					search->mapping->start - search->mapping->offset };
	const bool is_found =
		view.fd >= 0 && file_facts_read(&view, &facts) && keep_facts(search->file, &facts);

	if (view.fd >= 0)
		sys(close, view.fd);
	return is_found;
}

/* The kernel's records give a path as the process saw it, and /proc gives it as we see it. A
 * process that has ended may have shared its root and its mappings with its parent. */
static bool find_file(struct process *process, struct code_mapping *mapping)
{
	struct search search = { .process = process, .mapping = mapping, .file = mapping->file };
	struct mapped_file *file = mapping->file;

	process_read_root(process);
	mapping->is_in_root = process->root && try_path(file, process->root, file->path, true);
	return mapping->is_in_root || (file->facts && file->key.build_id_size) ||
	       try_in_proc(file, process->pid, "root", file->path) ||
	       try_path(file, "", file->path, !process->flags) ||
	       try_mapping(&search, process_live_thread(process->pid)) ||
	       try_in_proc(file, process->parent, "root", file->path) ||
	       try_mapping(&search, process->parent);
}

const struct code_segment *identify_segment(const struct code_mapping *mapping)
{
	const struct file_facts *facts = mapping->file->facts;

	for (size_t i = 0; i < facts->segment_count; i++) {
		const struct code_segment *segment = &facts->segments[i];

		if (mapping->offset < segment->offset + segment->size &&
		    mapping->offset + (mapping->end - mapping->start) > segment->offset)
			return segment;
	}
	return NULL;
}

/* A loader first maps all of a library as code, and no record tells of the data that it then lays
 * over the rest. Old kernels also make data executable. */
static void cut_to_code(struct code_mapping *mapping)
{
	const struct code_segment *segment = identify_segment(mapping);
	const uint64_t size =
		segment ? (segment->offset + segment->size - mapping->offset + SYS_PAGE - 1) &
				  -(uint64_t)SYS_PAGE
			: 0;

	if (size < mapping->end - mapping->start)
		mapping->end = mapping->start + size;
}

void identify_mapping(struct process *process, struct code_mapping *mapping)
{
	mapping->is_identified = true;
	mapping->is_read = *mapping->file->path == '/' && find_file(process, mapping);
	mapping->stamp = mapping->is_read ? mapping->file->facts->stamp : 0;
	if (mapping->is_read && mapping->file->facts->is_elf)
		cut_to_code(mapping);
}

bool identify_is_stale(struct process *process, struct code_mapping *mapping)
{
	return mapping->stamp && find_file(process, mapping) &&
	       mapping->file->facts->stamp != mapping->stamp;
}
