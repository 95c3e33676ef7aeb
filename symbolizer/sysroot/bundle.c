#include "sysroot/bundle.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/compression.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"

#define BLOCK 512
#define TOP "crossprof-bundle/"
#define VERSION_NAME TOP "version"
#define VERSION "1\n"

/* POSIX's ustar header. A member's path is its prefix, a slash, and its name. */
struct tar_header {
	char name[100], mode[8], uid[8], gid[8], size[12], time[12], checksum[8], type, link[100];
	char magic[8], owners[64], devices[16], prefix[155], unused[12];
};

static const char *const directories[] = {
	[BUNDLE_PROFILE] = TOP "profiles/",
	[BUNDLE_FILE] = TOP "files/",
	[BUNDLE_KALLSYMS] = TOP "kallsyms/",
	[BUNDLE_PATH] = TOP "paths/",
};

static bool write_member(struct bundle_writer *writer, const char *prefix, const char *name,
			 struct bytes contents)
{
	static const char zeros[BLOCK];
	struct tar_header header = { .mode = "0000644",
				     .uid = "0000000",
				     .gid = "0000000",
				     .time = "00000000000",
				     .type = '0',
				     .magic = "ustar" };
	unsigned sum = 0;

	memset(header.magic + 6, '0', 2);
	memcpy(header.name, name, strnlen(name, sizeof(header.name)));
	snprintf(header.prefix, sizeof(header.prefix), "%s", prefix);
	snprintf(header.size, sizeof(header.size), "%011llo",
		 (unsigned long long)contents.size & 077777777777);
	memset(header.checksum, ' ', sizeof(header.checksum));
	for (size_t i = 0; i < sizeof(header); i++)
		sum += ((const uint8_t *)&header)[i];
	snprintf(header.checksum, sizeof(header.checksum), "%06o", sum & 0777777);
	return gzfwrite(&header, sizeof(header), 1, writer->out) &&
	       gzfwrite(contents.data, 1, contents.size, writer->out) == contents.size &&
	       gzfwrite(zeros, 1, -contents.size % BLOCK, writer->out) == -contents.size % BLOCK;
}

bool bundle_create(struct bundle_writer *writer, const char *path)
{
	*writer = (struct bundle_writer){ .out = gzopen(path, "wbxe") };
	return writer->out;
}

bool bundle_add(struct bundle_writer *writer, enum bundle_member kind, const char *name,
		struct bytes contents)
{
	char prefix[64];

	if (!writer->members++ &&
	    !write_member(writer, "", VERSION_NAME,
			  (struct bytes){ (const uint8_t *)VERSION, strlen(VERSION) }))
		return false;
	/* Each member has its own directory, since two builds of a file have the same name. */
	snprintf(prefix, sizeof(prefix), "%s%u", directories[kind], writer->members);
	return write_member(writer, prefix, path_name(name), contents);
}

bool bundle_finish(struct bundle_writer *writer)
{
	static const char zeros[2 * BLOCK];
	bool written = gzfwrite(zeros, sizeof(zeros), 1, writer->out);

	return gzclose(writer->out) == Z_OK && written;
}

bool bundle_has_magic(struct bytes contents)
{
	char start[sizeof(VERSION_NAME)] = "";
	z_stream stream = { .next_in = (Bytef *)contents.data,
			    .avail_in = (uInt)MIN(contents.size, 1 << 16),
			    .next_out = (Bytef *)start,
			    .avail_out = sizeof(start) };

	if (inflateInit2(&stream, MAX_WBITS + 16) == Z_OK) {
		inflate(&stream, Z_NO_FLUSH);
		inflateEnd(&stream);
	}
	return memcmp(start, VERSION_NAME, sizeof(start)) == 0;
}

/* Only the last part of the member's name is used, so that it cannot escape our directory. */
static bool extract(struct bundle *bundle, const char *name, struct bytes contents,
		    struct bytes board_path, struct search *search)
{
	char *subdirectory = string_format("%s/%zu", bundle->directory, bundle->made.count);
	char *path = string_format("%s/%s", subdirectory, path_name(name));

	*PUSH(bundle->made) = subdirectory;
	*PUSH(bundle->made) = path;
	*PUSH(search->files) = path;
	if (board_path.size)
		map_slot(&search->board_paths, (uintptr_t)path, 0)->pointer =
			(void *)pool_intern_bytes(&search->pool, board_path.data, board_path.size);

	int fd = mkdir(subdirectory, 0700)
			 ? -1
			 : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	bool written = fd >= 0 && file_write_all(fd, contents);

	return (fd < 0 || close(fd) == 0) && written;
}

static bool read_members(struct bundle *bundle, const char *path, struct search *search,
			 struct error *err)
{
	struct cursor in = { .bytes = { bundle->archive.at, bundle->archive.count } };
	struct bytes board_path = { 0 };

	for (struct bytes block; (block = cursor_bytes(&in, BLOCK)).size && *block.data;) {
		const struct tar_header *header = (const void *)block.data;
		char size[sizeof(header->size) + 1] = "", name[sizeof(header->name) + 1] = "";
		char prefix[sizeof(header->prefix) + 1] = "";

		memcpy(size, header->size, sizeof(header->size));
		memcpy(name, header->name, sizeof(header->name));
		memcpy(prefix, header->prefix, sizeof(header->prefix));

		struct bytes contents = cursor_bytes(&in, strtoull(size, NULL, 8));

		if (in.bad)
			break;
		cursor_bytes(&in, -contents.size % BLOCK);
		if (!strcmp(name, VERSION_NAME) &&
		    !bytes_equal(contents,
				 (struct bytes){ (const uint8_t *)VERSION, strlen(VERSION) }))
			return fail(err,
				    "%s: the bundle is of a newer version. Use a newer crossprof",
				    path);
		if (starts_with(prefix, directories[BUNDLE_PROFILE])) {
			*PUSH(bundle->profiles) = contents;
			*PUSH(bundle->names) = string_copy(path_name(name));
		} else if (starts_with(prefix, directories[BUNDLE_KALLSYMS])) {
			bundle->kallsyms = contents;
		} else if (starts_with(prefix, directories[BUNDLE_FILE]) &&
			   !extract(bundle, name, contents, board_path, search)) {
			return fail(err, "%s: cannot extract %s into %s: %s", path, name,
				    bundle->directory, strerror(errno));
		}
		board_path = starts_with(prefix, directories[BUNDLE_PATH]) ? contents
									   : (struct bytes){ 0 };
	}
	return true;
}

bool bundle_open(struct bundle *bundle, const char *path, struct bytes contents,
		 struct search *search, struct notices *notices, struct error *err)
{
	const char *temporary = getenv("TMPDIR");

	*bundle = (struct bundle){ 0 };
	if (!decompress(COMPRESSION_ZLIB, contents, &bundle->archive, err))
		notice(notices, "%s: %s. What is whole in it is used", path, err->text);
	bundle->directory =
		string_format("%s/crossprof-XXXXXX", temporary && *temporary ? temporary : "/tmp");
	if (!mkdtemp(bundle->directory))
		return fail(err, "%s: cannot make a directory to extract it into: %s. Set TMPDIR",
			    path, strerror(errno));
	return read_members(bundle, path, search, err);
}

void bundle_close(struct bundle *bundle)
{
	while (bundle->made.count) {
		char *path = bundle->made.at[--bundle->made.count];

		remove(path);
		free(path);
	}
	if (bundle->directory)
		rmdir(bundle->directory);
	free(bundle->directory);
	RELEASE(bundle->made);
	EACH (name, bundle->names)
		free(*name);
	RELEASE(bundle->names);
	RELEASE(bundle->profiles);
	RELEASE(bundle->archive);
}
