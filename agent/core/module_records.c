#include "core/module_records.h"

#include <fcntl.h>

#include "core/text.h"

#define TRAMPOLINE_SIZE 128

struct code_file {
	int fd;
	uintptr_t base; /* With no descriptor, where the file's offset 0 would be in memory. */
	uint8_t block[FINGERPRINT_BLOCK];
};

static const uint8_t *read_block(void *arg, uint64_t offset, size_t size)
{
	struct code_file *file = arg;

	if (file->fd < 0)
		return peek_read(modules_peek(), file->base + (uintptr_t)offset, file->block, size)
			       ? file->block
			       : NULL;
	return sys_pread(file->fd, file->block, size, offset) == (long)size ? file->block : NULL;
}

/* Reads the file, since reading the mapping would add to the program's resident memory. A
 * memfd has no path, and is in memory anyway. */
static void add_fingerprint(const struct module *module, struct module_record *record)
{
	struct code_file file;
	uint32_t fingerprint;

	file.fd = sys_open(SYS_CWD, module->path, O_RDONLY | O_NONBLOCK);
	file.base = module->start - module->offset;
	if (file.fd < 0 && !text_after(module->path, "/memfd:"))
		return;
	if (module_fingerprint(read_block, &file, module->elf.code_offset, module->elf.code_size,
			       module->elf.headers_end, &fingerprint)) {
		record->fingerprint = fingerprint;
		record->flags |= MODULE_HAS_FINGERPRINT;
	}
	sys(close, file.fd);
}

/* The host has no file for the kernel's own code, and needs it to find the callers. */
static size_t read_image(const struct module *module, uint8_t image[JOURNAL_MAX_IMAGE])
{
	size_t size = module->end - module->start;
	uint32_t first;

	if (!*module->path && peek_read(modules_peek(), module->start, &first, sizeof(first)) &&
	    machine_starts_sigreturn(first))
		size = TRAMPOLINE_SIZE; /* qemu's stand-in for [sigpage]. */
	else if (!text_equal(module->path, "[vdso]") && !text_equal(module->path, "[sigpage]"))
		return 0;
	if (size > JOURNAL_MAX_IMAGE)
		size = JOURNAL_MAX_IMAGE;
	if (!peek_read(modules_peek(), module->start, image, size))
		return 0;
	while (size && !image[size - 1])
		size--;
	return size;
}

uint8_t *module_records_describe(uint8_t payload[MODULE_RECORDS_MAX], const struct module *module)
{
	uint8_t image[JOURNAL_MAX_IMAGE];
	struct module_record record = {
		.start = module->start,
		.size = module->end - module->start,
		.offset = module->offset,
		.flags = module->is_program ? MODULE_IS_PROGRAM : 0,
		.path = { (const uint8_t *)module->path, text_length(module->path) },
		.image = { image, read_image(module, image) },
	};

	if (module->is_elf) {
		record.flags |= MODULE_HAS_VADDR;
		record.vaddr = module->elf.vaddr;
		record.build_id =
			(struct wire_bytes){ module->build_id, module->elf.build_id_size };
		if (!record.build_id.size)
			add_fingerprint(module, &record);
	}
	return module_record_put(payload, &record);
}

void module_records_write(struct journal *journal, struct module *module)
{
	uint8_t payload[MODULE_RECORDS_MAX];

	module->is_recorded = journal_write(&journal->writer, RECORD_MODULE, journal->process,
					    payload, module_records_describe(payload, module));
}

void module_records_unload(struct journal *journal, const struct module *module)
{
	const uint64_t start = module->start;

	if (module->is_recorded)
		journal_write_numbers(&journal->writer, RECORD_UNLOAD, journal->process, &start, 1);
}

static void write_mapping(struct output *output, const struct module *module)
{
	char line[SYS_PATH_MAX + 2 * JOURNAL_MAX_BUILD_ID + 96];
	size_t length = text_format(line, sizeof(line), "%08zx-%08zx r-xp %s (@%zx) ",
				    module->start, module->end, module->path, module->offset);
	bool plain = module->elf.build_id_size && length + 2 * JOURNAL_MAX_BUILD_ID < sizeof(line);

	for (const char *at = module->path; *at; at++)
		plain &= *at != ' ';
	/* Only Go pprof reads this short form, the one that can hold a build id. */
	if (plain) {
		for (size_t i = 0; i < module->elf.build_id_size; i++) {
			line[length++] = TEXT_HEX_DIGITS[module->build_id[i] >> 4];
			line[length++] = TEXT_HEX_DIGITS[module->build_id[i] & 15];
		}
		line[length++] = '\n';
		output_write(output, line, length);
	}
	length = text_format(line, sizeof(line), "%08zx-%08zx r-xp %08zx 00:00 %zu %s",
			     module->start, module->end, module->offset, module->inode,
			     module->path);
	output_write(output, line, length < sizeof(line) ? length : sizeof(line) - 1);
	output_write(output, "\n", 1);
}

void module_records_mappings(struct output *output)
{
	const struct module_table *table = modules_current();

	/* Go pprof takes the first mapping that is not named like a library for the program. */
	for (int program = 1; program >= 0; program--)
		for (size_t i = 0; i < table->count; i++)
			if (table->modules[i].is_program == program)
				write_mapping(output, &table->modules[i]);
}
