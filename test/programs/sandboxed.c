/* Programs that confine themselves with seccomp, or end in unusual ways. */
#include <dirent.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "common.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

SPINNER(confined_work)

/* What this program needs itself, and what the manual says that the agents need. */
static const int allowed[] = {
	SYS_write,           SYS_exit,      SYS_exit_group,     SYS_brk,    SYS_munmap, SYS_futex,
	SYS_rt_sigreturn,    SYS_getrandom, SYS_rt_sigprocmask, SYS_getpid, SYS_gettid,
#ifdef __arm__
	SYS_clock_gettime64, SYS_mmap2,
#else
	SYS_clock_gettime, SYS_mmap,
#endif
};

static void *volatile kept;

/* `action` is "thread" or "process": what a forbidden call kills. */
static void confine(const char *action, const struct sock_filter *more, size_t more_count)
{
	struct sock_filter code[64] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
						 offsetof(struct seccomp_data, nr)) };
	size_t count = 1;

	for (size_t i = 0; i < COUNT(allowed); i++) {
		code[count++] =
			(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, allowed[i], 0, 1);
		code[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	}
	for (size_t i = 0; i < more_count; i++)
		code[count++] = more[i];
	code[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K,
						     *action == 't' ? SECCOMP_RET_KILL_THREAD
								    : SECCOMP_RET_KILL_PROCESS);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	setvbuf(stdout, NULL, _IONBF, 0);
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ count, code }) == 0);
}

/* Enough blocks that the heap profiler's tables must grow. */
NOINLINE static void do_work(void)
{
	for (int i = 0; i < 5000; i++) {
		void **block = malloc(16);

		*block = kept;
		kept = block;
	}
	confined_work(0.4);
	puts("work done");
}

static void obey(char **arguments)
{
	confine(*arguments, NULL, 0);
	do_work();
}

static void *idle(void *unused)
{
	while (pause())
		continue;
	return unused;
}

static void obey_beside_thread(char **arguments)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, idle, NULL) == 0);
	confined_work(0.3);
	obey(arguments);
}

static void obey_in_coroutine(char **arguments)
{
	static ucontext_t home, away;

	getcontext(&away);
	away.uc_stack = (stack_t){ .ss_sp = kept = malloc(1 << 16), .ss_size = 1 << 16 };
	away.uc_link = &home;
	makecontext(&away, do_work, 0);
	confine(*arguments, NULL, 0);
	swapcontext(&home, &away);
}

static void obey_with_no_descriptors(char **arguments)
{
	CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 }) == 0);
	obey(arguments);
}

static void await(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void obey_in_child(char **arguments)
{
	pid_t child = fork();

	if (child)
		await(child);
	else
		obey(arguments);
}

static void obey_then_fork(char **arguments)
{
	/* fork is allowed, and starting a thread is not. */
	static const struct sock_filter forks[] = {
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_wait4, 4, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_set_robust_list, 3, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_THREAD, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	confine(*arguments, forks, COUNT(forks));

	pid_t child = fork();

	if (child)
		await(child);
	else
		do_work();
}

static void violate(char **arguments)
{
	confine(*arguments, NULL, 0);
	confined_work(0.2);
	syscall(SYS_getppid);
}

static void violate_with_no_descriptors(char **arguments)
{
	CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 }) == 0);
	violate(arguments);
}

static void *violate_later(void *action)
{
	confine(action, NULL, 0);
	confined_work(2);
	syscall(SYS_getppid);
	return NULL;
}

static void violate_in_last_thread(char **arguments)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, violate_later, *arguments) == 0);
	pthread_exit(NULL);
}

static void bare_exit(char **arguments)
{
	confined_work(0.2);
	syscall(SYS_exit, 7);
}

static volatile sig_atomic_t answers;

static void answer(int number)
{
	answers++;
}

/* As musl 1.1.7 to 1.1.21 and libpsx do to change ids: it signals every thread that /proc lists,
 * and waits until each has answered or ended. */
static void call_all_threads(char **arguments)
{
	DIR *tasks = opendir("/proc/self/task");

	confined_work(0.3);
	signal(SIGSYS, answer);
	for (struct dirent *entry; (entry = readdir(tasks));) {
		long tid = strtol(entry->d_name, NULL, 10);
		int before = answers;

		if (tid && syscall(SYS_tgkill, getpid(), tid, SIGSYS) == 0)
			while (answers == before && syscall(SYS_tgkill, getpid(), tid, 0) == 0)
				usleep(1000);
	}
	closedir(tasks);
	puts("work done");
}

RUN_CASES(CASE(obey), CASE(obey_beside_thread), CASE(obey_in_coroutine),
	  CASE(obey_with_no_descriptors), CASE(obey_in_child), CASE(obey_then_fork), CASE(violate),
	  CASE(violate_with_no_descriptors), CASE(violate_in_last_thread), CASE(bare_exit),
	  CASE(call_all_threads))
