/* The recorder's reader of the ELF files that processes have mapped. */
#include <string.h>

#include "recorder/file_facts.h"
#include "targets.h"

static struct bytes file;

long sys_pread(int fd, void *buffer, size_t size, uint64_t offset);

long sys_pread(int fd UNUSED, void *buffer, size_t size, uint64_t offset)
{
	if (offset >= file.size)
		return 0;
	size = MIN(size, file.size - offset);
	memcpy(buffer, file.data + offset, size);
	return (long)size;
}

void fuzz_mapped_file(struct bytes input)
{
	struct file_facts facts;

	file = input;
	file_facts_read(&(struct file_view){ 0 }, &facts);
	if (facts.segment_count > FILE_MAX_CODE_SEGMENTS ||
	    facts.build_id_size > JOURNAL_MAX_BUILD_ID)
		abort();
}
