#include "recorder/crash_state.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "runtime/start.h"
#include "runtime/system.h"

static const struct {
	const char *parent, *folder;
} places[] = {
	{ "/run", "/run/crossprof" },
	{ "/dev", "/dev/.crossprof" },
	{ "/var/run", "/var/run/crossprof" },
	{ "/tmp", "/tmp/.crossprof" },
};

bool crash_state_is_in_memory(const char *path)
{
	const uint32_t type = sys_file_system(path).type;

	return type == TMPFS_MAGIC || type == RAMFS_MAGIC;
}

/* In /tmp, anyone may have made the folder first. */
static int open_in(const char *folder, int flags)
{
	const int directory = sys_open(SYS_CWD, folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
	struct sys_file found;

	if (directory < 0)
		return directory;

	const bool is_roots =
		!sys_fstat(directory, &found) && !found.uid && !(found.mode & (S_IWGRP | S_IWOTH));
	const int fd = is_roots ? sys_open(directory, "crashes", O_RDWR | flags) : -1;

	sys(close, directory);
	return fd;
}

void crash_state_open(struct crash_state *state)
{
	*state = (struct crash_state){ .fd = -1 };
	for (size_t i = 0; i < COUNT(places) && state->fd < 0; i++)
		state->fd = open_in(state->folder = places[i].folder, 0);
	for (size_t i = 0; i < COUNT(places) && state->fd < 0; i++) {
		if (!crash_state_is_in_memory(places[i].parent))
			continue;
		sys(mkdirat, SYS_CWD, places[i].folder, S_IRWXU);
		state->fd = open_in(state->folder = places[i].folder, O_CREAT);
	}
	if (state->fd < 0) {
		state->folder = NULL;
		return;
	}
	sys(flock, state->fd, LOCK_EX);
	sys_pread(state->fd, &state->memory, sizeof(state->memory), 0);
}

void crash_state_save(const struct crash_state *state)
{
	if (state->fd >= 0 && !sys(lseek, state->fd, 0, 0))
		sys_write_all(state->fd, &state->memory, sizeof(state->memory));
}
