#include "recorder/live_memory.h"

#include <asm/errno.h>

#include "core/sys.h"
#include "recorder/proc.h"
#include "runtime/allocate.h"
#include "runtime/strings.h"

static bool is_device(const char *path)
{
	return (text_after(path, "/dev/") && !text_after(path, "/dev/zero") &&
		!text_after(path, "/dev/shm/")) ||
	       text_after(path, "/sys/") || text_after(path, "/dmabuf") ||
	       text_after(path, "anon_inode:") || text_after(path, "[vvar");
}

static void add_region(char *line, void *arg)
{
	struct live_memory *memory = arg;
	struct proc_mapping listed;

	proc_parse_mapping(line, &listed);
	/* A list that changes while it is read can repeat a part. */
	if (memory->count && listed.start < memory->regions[memory->count - 1].region.end)
		return;

	const bool device = is_device(listed.path);
	const struct memory_region region = { listed.start, listed.end,
					      listed.is_writable && !device };

	memory->regions = reallocate(memory->regions, memory->count + 1, sizeof(*memory->regions));
	memory->regions[memory->count++] = (struct live_region){ region, device };
	if (text_equal(listed.path, "[stack]"))
		memory->first_stack = region;
}

bool live_memory_refresh(struct live_memory *memory, uint32_t tid)
{
	char byte;

	memory->count = 0;
	/* Reading at 0 fails in a live address space, and gives nothing in one that has gone. */
	return proc_visit_lines(proc_open("/proc/%u/maps", tid), add_region, memory) &&
	       memory->count && sys_pread(memory->fd, &byte, 1, 0);
}

long live_memory_open(struct live_memory *memory, uint32_t tid)
{
	*memory = (struct live_memory){ .fd = proc_open("/proc/%u/mem", tid) };
	if (memory->fd < 0)
		return memory->fd == -ENOENT ? -ESRCH : memory->fd;
	return live_memory_refresh(memory, tid) ? 0 : -ESRCH;
}

void live_memory_close(struct live_memory *memory)
{
	if (memory->fd >= 0)
		sys(close, memory->fd);
	release(memory->regions);
}

const struct live_region *live_memory_find(const struct live_memory *memory, uint64_t address)
{
	const struct live_region *found = memory->regions, *end = found + memory->count;

	for (size_t left = memory->count; left; left /= 2) {
		if (found[left / 2].region.end <= address) {
			found += left / 2 + 1;
			left--;
		}
	}
	return found < end ? found : NULL;
}

size_t live_memory_read(const struct live_memory *memory, uint64_t address, void *out, size_t size)
{
	size_t done = 0;

	for (long got; done < size; done += (size_t)got, address += (size_t)got) {
		const struct live_region *found = live_memory_find(memory, address);

		if (!found || found->region.start > address || found->is_device)
			break;

		const uint64_t room = found->region.end - address;

		got = sys_pread(memory->fd, (char *)out + done,
				room < size - done ? (size_t)room : size - done, address);
		if (got <= 0)
			break;
	}
	return done;
}
