#include "tree.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "sysroot/root.h"

/* Opens `path` below `directory`, creating each level if need be. Closes `directory`. Returns -1 on
 * failure. */
static int descend(int directory, const char *path, int flags, struct pool *pool)
{
	string_list parts = { 0 };

	split_into(pool, path, '/', &parts);
	EACH (part, parts) {
		if (directory < 0)
			break;
		mkdirat(directory, *part, 0777);

		int next = openat(directory, *part, O_PATH | O_DIRECTORY | O_CLOEXEC | flags),
		    error = errno;

		close(directory);
		directory = next;
		errno = error;
	}
	RELEASE(parts);
	return directory;
}

static bool put_entry(int directory, const char *name, const char *target, struct bytes contents)
{
	char temporary[32];
	struct stat status;
	bool made;

	if (target && fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    S_ISREG(status.st_mode))
		return true;
	snprintf(temporary, sizeof(temporary), ".crossprof-%d", (int)getpid());
	if (target) {
		made = symlinkat(target, directory, temporary) == 0;
	} else {
		int fd =
			openat(directory, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

		made = fd >= 0 && file_write_all(fd, contents);
		made &= fd >= 0 && close(fd) == 0;
	}
	if (made && renameat(directory, temporary, directory, name) == 0)
		return true;

	int error = errno;

	unlinkat(directory, temporary, 0);
	errno = error;
	return false;
}

static bool put(const char *top, const char *path, const char *target, struct bytes contents,
		struct error *err)
{
	struct pool pool = { 0 };
	int directory = descend(open(*top == '/' ? "/" : ".", O_PATH | O_CLOEXEC), top, 0, &pool);

	path = root_normalize(path, &pool);
	directory = descend(directory, path_directory(&pool, path), O_NOFOLLOW, &pool);

	bool done = directory >= 0 && put_entry(directory, path_name(path), target, contents);

	if (!done)
		fail(err, "%s%s: %s", top, path,
		     errno == ENOTDIR ? "a link or a file is in the place of a directory"
				      : strerror(errno));
	if (directory >= 0)
		close(directory);
	pool_deinit(&pool);
	return done;
}

bool tree_put_file(const char *top, const char *path, struct bytes contents, struct error *err)
{
	return put(top, path, NULL, contents, err);
}

bool tree_put_link(const char *top, const char *path, const char *target, struct error *err)
{
	return put(top, path, target, (struct bytes){ 0 }, err);
}

const char *tree_build_id_path(struct pool *pool, struct bytes build_id, const char *suffix)
{
	const char *hex = hex_of(pool, build_id);

	return pool_format(pool, ".build-id/%.2s/%s%s", hex, hex + 2, suffix);
}
