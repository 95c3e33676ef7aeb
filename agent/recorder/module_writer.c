#include "recorder/module_writer.h"

#include "recorder/identify.h"
#include "runtime/allocate.h"
#include "runtime/strings.h"

/* The kernel's own code in a process. The host has no file for it, and needs it to find callers. */
struct kernel_image {
	struct wire_bytes bytes;
	uint32_t journal; /* The last one that it was written to. */
};

struct kernel_images {
	uint32_t pid;
	struct kernel_image vdso, sigpage;
};

static struct kernel_image *image_named(struct kernel_images *images, const char *path)
{
	return text_equal(path, "[vdso]")      ? &images->vdso
	       : text_equal(path, "[sigpage]") ? &images->sigpage
					       : NULL;
}

static void read_image(char *line, void *arg)
{
	struct kernel_images *images = arg;
	struct proc_mapping listed;

	proc_parse_mapping(line, &listed);

	struct kernel_image *image = image_named(images, listed.path);
	size_t size = (size_t)(listed.end - listed.start);

	if (!image || image->bytes.size)
		return;
	if (size > JOURNAL_MAX_IMAGE)
		size = JOURNAL_MAX_IMAGE;

	uint8_t *bytes = allocate(size);

	if (!process_read(&(struct process){ .pid = images->pid }, listed.start, bytes, size)) {
		release(bytes);
		return;
	}
	while (size && !bytes[size - 1])
		size--;
	image->bytes = (struct wire_bytes){ bytes, size };
}

/* Every process of one word size has the same, so one that has already ended can have ours. */
static void add_image(const struct process *process, const struct code_mapping *mapping,
		      struct module_record *record)
{
	static struct kernel_images by_word_size[2];
	struct kernel_images *images = &by_word_size[process->word_size == 8];
	struct kernel_image *image = image_named(images, mapping->file->path);

	if (!image || mapping->offset)
		return;
	if (!image->bytes.size) {
		images->pid = process->word_size == sizeof(void *)
				      ? (uint32_t)sys(getpid)
				      : process_live_thread(process->pid);
		proc_visit_lines(proc_open("/proc/%u/maps", images->pid), read_image, images);
	}
	if (image->journal == process->journal)
		record->flags |= MODULE_REPEATS_IMAGE;
	else
		record->image = image->bytes;
	if (image->bytes.size)
		image->journal = process->journal;
}

static void add_identity(const struct code_mapping *mapping, struct module_record *record)
{
	const struct mapped_file *file = mapping->file;
	const struct code_segment *segment = mapping->is_read ? identify_segment(mapping) : NULL;

	if (!mapping->is_read && *file->path == '/') {
		record->flags |= MODULE_IS_UNREAD_FILE;
		record->build_id =
			(struct wire_bytes){ file->key.build_id, file->key.build_id_size };
	}
	if (!segment)
		return;
	record->flags |= MODULE_HAS_VADDR | (segment->has_fingerprint ? MODULE_HAS_FINGERPRINT : 0);
	record->vaddr = segment->vaddr + mapping->offset - segment->offset;
	record->fingerprint = segment->fingerprint;
	record->build_id = (struct wire_bytes){ file->facts->build_id, file->facts->build_id_size };
}

void module_write(struct journal_writer *writer, const struct process *process,
		  struct code_mapping *mapping)
{
	uint8_t payload[MODULE_RECORD_FIXED + SYS_PATH_MAX + JOURNAL_MAX_BUILD_ID +
			JOURNAL_MAX_IMAGE];
	char path[SYS_PATH_MAX];
	struct module_record record = {
		.start = mapping->start,
		.size = mapping->end - mapping->start,
		.offset = mapping->offset,
		.flags = mapping->file == process->program ? MODULE_IS_PROGRAM : 0,
	};

	text_format(path, sizeof(path), "%s%s",
		    mapping->is_in_root && process->root ? process->root : "", mapping->file->path);
	record.path = (struct wire_bytes){ (const uint8_t *)path, text_length(path) };
	add_identity(mapping, &record);
	add_image(process, mapping, &record);
	mapping->is_recorded = journal_write(writer, RECORD_MODULE, process->number, payload,
					     module_record_put(payload, &record));
}
