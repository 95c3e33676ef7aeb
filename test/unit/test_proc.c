/* The parsers of /proc, on made-up files and on the kernel's own. */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "core/maps.h"
#include "core/tasks.h"
#include "kernel.h"
#include "unit.h"

#define MAPS                                                                                       \
	"00010000-00011000 r--p 00000000 b3:02 41         /usr/bin/my app (deleted)\n"             \
	"00011000-00013000 r-xp 00001000 b3:02 41         /usr/bin/my app (deleted)\n"             \
	"00013000-00014000 rw-p 00003000 b3:02 41         /usr/bin/my app (deleted)\n"             \
	"00020000-00021000 ---p 00000000 00:00 0 \n"                                               \
	"00030000-00031000 r--p 00000000 103:02 4294967301 /lib/lld.so\n"                          \
	"00031000-00032000 r-xp 00000000 103:02 4294967301 /lib/lld.so\n"                          \
	"00040000-00041000 rwxs 1fe000000 00:05 9         /dev/mem\n"                              \
	"ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0 [vsyscall]\n"
#define APP_CODE "11000-13000 r-xp 1000 41 10000 /usr/bin/my app (deleted)\n"
#define OTHER_CODE                                                                                 \
	"31000-32000 r-xp 0 4294967301 30000 /lib/lld.so\n"                                        \
	"40000-41000 rwxs 1fe000000 9 0 /dev/mem\n"                                                \
	"ffffffffff600000-ffffffffff601000 --xp 0 0 0 [vsyscall]\n"

static char listing[2048];

/* The columns are the range, the permissions, the offset, the inode, the header and the path. */
static bool list(const struct maps_entry *mapping, void *stop_at)
{
	const size_t used = strlen(listing);

	snprintf(listing + used, sizeof(listing) - used, "%zx-%zx %c%c%c%c %zx %zu %zx %s\n",
		 mapping->start, mapping->end, "-r"[mapping->readable], "-w"[mapping->writable],
		 "-x"[mapping->executable], "ps"[mapping->shared], mapping -> offset,
		 mapping -> inode, mapping -> header, mapping -> path);
	return mapping->start != (uintptr_t)stop_at;
}

static const char *listed(enum maps_kind kind, size_t buffer_size, uintptr_t stop_at)
{
	char *buffer = malloc(buffer_size);

	*listing = '\0';
	CHECK_EQUAL(maps_visit(buffer, buffer_size, kind, list, (void *)stop_at), 0);
	free(buffer);
	return listing;
}

TEST(maps_are_read_alike_wherever_a_read_ends)
{
	kernel_fake_file("/maps", MAPS);
	for (kernel.longest_read = 1; kernel.longest_read < 130; kernel.longest_read++) {
		CHECK_TEXT(listed(MAPS_CODE, 80 + kernel.longest_read, 0), APP_CODE OTHER_CODE);
		CHECK_TEXT(listed(MAPS_WRITABLE, 128, 0),
			   "13000-14000 rw-p 3000 41 0 /usr/bin/my app (deleted)\n"
			   "40000-41000 rwxs 1fe000000 9 0 /dev/mem\n");
		CHECK_TEXT(listed(MAPS_ALL, 128, 0),
			   "10000-11000 r--p 0 41 10000 /usr/bin/my app (deleted)\n" APP_CODE
			   "13000-14000 rw-p 3000 41 10000 /usr/bin/my app (deleted)\n"
			   "20000-21000 ---p 0 0 0 \n"
			   "30000-31000 r--p 0 4294967301 30000 /lib/lld.so\n" OTHER_CODE);
	}
}

TEST(maps_visit_stops_when_told_to)
{
	kernel_fake_file("/maps", MAPS);
	CHECK_TEXT(listed(MAPS_CODE, 512, 0x11000), APP_CODE);
}

/* The rest of this path looks like a line of its own. */
TEST(maps_cut_a_long_path_and_go_on_with_the_next_line)
{
	kernel_fake_file(
		"/maps",
		"1000-2000 r-xp 00000000 00:01 5 /a/long/paths/5000-6000 r-xp 0 00:01 6 /and/on/"
		"and/on/and/on/and/on/and/on/and/on/and/on/and/on\n"
		"3000-4000 r-xp 00000000 00:01 7 /b\n");
	CHECK_TEXT(listed(MAPS_ALL, 47, 0),
		   "1000-2000 r-xp 0 5 1000 /a/long/paths/\n3000-4000 r-xp 0 7 3000 /b\n");
}

static bool copy_if_at(const struct maps_entry *mapping, void *arg)
{
	struct maps_entry *wanted = arg;

	if (mapping->start == wanted->start) {
		CHECK_TEXT(mapping->path, "/memfd:unit test (deleted)");
		CHECK(maps_is_memory(mapping));
		*wanted = *mapping;
	}
	return true;
}

/* The process's list is empty once its first thread has ended, and then a thread's is read. */
TEST(maps_show_a_real_mapping_even_if_the_list_of_the_process_is_empty)
{
	const int fd = memfd_create("unit test", 0), page = getpagesize();
	void *memory = mmap(NULL, 2 * (size_t)page, PROT_READ, MAP_SHARED, fd, page);
	char buffer[512];
	struct sys_file file;

	CHECK(memory != MAP_FAILED && !sys_fstat(fd, &file));
	for (int round = 0; round < 2; round++) {
		struct maps_entry found = { .start = (uintptr_t)memory };

		CHECK_EQUAL(maps_visit(buffer, sizeof(buffer), MAPS_ALL, copy_if_at, &found), 0);
		CHECK_EQUAL(found.end - found.start, 2 * page);
		CHECK_EQUAL(found.offset, page);
		CHECK_EQUAL(found.inode, file.inode);
		CHECK(found.readable && !found.writable && !found.executable && found.shared);
		kernel_fake_file("/proc/self/maps", "");
	}
	kernel_fake_file("/maps", "");
	CHECK_EQUAL(maps_visit(buffer, sizeof(buffer), MAPS_ALL, list, NULL), -EIO);
}

static bool is_memory(const char *path, uintptr_t inode, bool shared)
{
	return maps_is_memory(
		&(struct maps_entry){ .path = path, .inode = inode, .shared = shared });
}

TEST(maps_take_no_device_for_memory)
{
	CHECK(is_memory("", 0, false) && is_memory("[heap]", 0, false));
	CHECK(is_memory("/dev/zero (deleted)", 1, true) && is_memory("/dev/shm/a", 1, true));
	CHECK(!is_memory("/dev/mem", 1, false) && !is_memory("/sys/bus/pci/resource0", 1, true));
	CHECK(!is_memory("[vvar]", 0, false) && !is_memory("anon_inode:dmabuf", 1, true));
	CHECK(is_memory("/no/such/file", 1, false) && !is_memory("/no/such/file", 1, true));
}

static struct task describe(const char *status)
{
	struct task task;

	kernel_fake_file("/status", status);
	CHECK(tasks_describe(1, &task));
	return task;
}

TEST(status_gives_the_fields_of_a_thread)
{
	struct task task = describe("Name:\tState:\tZ\nUmask:\t0022\nState:\tS (sleeping)\n"
				    "SigQ:\t3/1000\nSigPnd:\t8000000000000001\n"
				    "ShdPnd:\t0000000000000002\nSigBlk:\t0000000180000000\n"
				    "Seccomp:\t2\nSeccomp_filters:\t3\n");

	CHECK(!task.has_ended && !task.is_agent && !task.is_kernels);
	CHECK_EQUAL(task.signal_room, 997);
	CHECK_EQUAL(task.pending, 0x8000000000000001);
	CHECK_EQUAL(task.blocked, 0x180000000);
	CHECK_EQUAL(task.filters, 3);
}

TEST(status_of_an_old_kernel_may_lack_fields)
{
	CHECK_EQUAL(describe("Name:\ta\nSeccomp:\t2\n").filters, 1);
	CHECK_EQUAL(describe("Name:\ta\nSeccomp:\t0\nSeccomp_filters:\t0\n").filters, 0);
	CHECK_EQUAL(describe("Name:\ta\nSigQ:\t9/5\n").signal_room, 0);
	CHECK_EQUAL(describe("Name:\ta\nSigQ:\t9").signal_room, 0);
	CHECK(describe("Name:\ta\nState:\tZ (zombie)\n").has_ended);
}

TEST(status_tells_the_agent_from_a_thread_that_only_has_its_name)
{
	CHECK(describe("Name:\tcrossprof\nSigBlk:\tfffffffffffbfeff\n").is_agent);
	CHECK(!describe("Name:\tcrossprof\nSigBlk:\t0000000000000002\n").is_agent);
	CHECK(!describe("Name:\tcrossprofile\nSigBlk:\tfffffffffffbfeff\n").is_agent);
	CHECK(describe("Name:\tiou-wrk-7\nSigBlk:\tfffffffffffbfeff\n").is_kernels);
}

TEST(status_keys_match_whole_and_numbers_may_be_padded)
{
	const char *status = "VmSwapped:\t1\nVmSwap:\t      12 kB\nUid:\t5\n";

	CHECK_EQUAL(tasks_status_number(&status, "VmSwap", 10), 12);
	CHECK_TEXT(tasks_status_value(&status, "Gid"), "");
	CHECK_EQUAL(tasks_status_number(&status, "Uid", 10), 5);
}

static void find_self(int tid, void *found)
{
	*(int *)found += tid == gettid();
}

TEST(status_of_a_real_thread_shows_its_signals)
{
	struct task task;
	int found = 0;

	tasks_open();
	CHECK(tasks_list(find_self, &found) && found == 1);
	sys_restore_signals(SYS_SIGNAL_BIT(SIGUSR1) | SYS_SIGNAL_BIT(40));
	CHECK(!sys(tgkill, getpid(), gettid(), SIGUSR1) && tasks_describe(gettid(), &task));
	CHECK_EQUAL(task.blocked, 0x8000000200);
	CHECK_EQUAL(task.pending, 0x200);
	CHECK(!tasks_describe(0, &task));
}

TEST(stat_fields_are_found_whatever_the_name)
{
	const char *stat =
		"7 (a) Z 1 (b) S 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 4294967322";

	CHECK_EQUAL(*tasks_stat_value(stat, STAT_STATE), 'S');
	CHECK_EQUAL(tasks_stat_number(stat, STAT_THREADS), 20);
	CHECK_EQUAL(tasks_stat_number(stat, STAT_START_TIME), 4294967322);
	CHECK_TEXT(tasks_stat_value(stat, STAT_EXIT_CODE), "");
	CHECK_EQUAL(tasks_stat_number("", STAT_POLICY), 0);
}

TEST(stat_of_a_real_thread_shows_its_policy_and_stack)
{
	const uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
	char stat[TASKS_STAT_SIZE];

	CHECK(!prctl(PR_SET_NAME, ") Z 1 2\n) 3"));
	/* A process that is already SCHED_IDLE may not be allowed to change. */
	sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
	tasks_open();
	CHECK(tasks_read_first_stat(stat));
	CHECK_EQUAL(*tasks_stat_value(stat, STAT_STATE), 'R');
	CHECK_EQUAL(tasks_stat_number(stat, STAT_POLICY), sched_getscheduler(0));
	CHECK(tasks_stat_number(stat, STAT_START_STACK) - frame < 1 << 20);
}
