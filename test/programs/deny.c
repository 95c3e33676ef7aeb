/* Usage: deny kill|enosys CALL,... PROGRAM ARGUMENT...
 * Runs a program under a seccomp deny list, as systemd's SystemCallFilter=~ does. Each CALL is a
 * number, a name from the tables below, @privileged or @resources. */
#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

#ifdef __arm__
#define OWN_ARCH AUDIT_ARCH_ARM
#elif defined(__x86_64__)
#define OWN_ARCH AUDIT_ARCH_X86_64
#else
#define OWN_ARCH AUDIT_ARCH_AARCH64
#endif

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

struct call {
	const char *name;
	unsigned number;
};

/* clang-format off */
#define CALL(name) { #name, __NR_##name }

/* The two groups are those of systemd 252, less the calls that neither processor has. */
static const struct call privileged[] = {
	CALL(acct), CALL(adjtimex), CALL(bpf), CALL(capset), CALL(chroot), CALL(clock_adjtime),
	CALL(clock_settime), CALL(delete_module), CALL(fanotify_init), CALL(fanotify_mark),
	CALL(fchown), CALL(fchownat), CALL(finit_module), CALL(init_module), CALL(kexec_file_load),
	CALL(kexec_load), CALL(nfsservctl), CALL(open_by_handle_at), CALL(pivot_root),
	CALL(quotactl), CALL(quotactl_fd), CALL(reboot), CALL(setdomainname), CALL(setfsuid),
	CALL(setgroups), CALL(sethostname), CALL(setresuid), CALL(setreuid), CALL(settimeofday),
	CALL(setuid), CALL(swapoff), CALL(swapon), CALL(vhangup),
#ifdef __arm__
	CALL(_sysctl), CALL(chown), CALL(chown32), CALL(clock_adjtime64), CALL(clock_settime64),
	CALL(fchown32), CALL(lchown), CALL(lchown32), CALL(pciconfig_iobase), CALL(pciconfig_read),
	CALL(pciconfig_write), CALL(setfsuid32), CALL(setgroups32), CALL(setresuid32),
	CALL(setreuid32), CALL(setuid32),
#endif
};

static const struct call resources[] = {
	CALL(ioprio_set), CALL(mbind), CALL(migrate_pages), CALL(move_pages),
	CALL(sched_setaffinity), CALL(sched_setattr), CALL(sched_setparam),
	CALL(sched_setscheduler), CALL(set_mempolicy), CALL(set_mempolicy_home_node),
	CALL(setpriority), CALL(setrlimit),
#ifdef __arm__
	CALL(nice),
#endif
};

static const struct call others[] = {
	CALL(capget), CALL(clone), CALL(clone3), CALL(close_range), CALL(fchmod), CALL(fdatasync),
	CALL(flock), CALL(ftruncate), CALL(getdents64), CALL(getrandom), CALL(madvise),
	CALL(membarrier), CALL(memfd_create), CALL(mincore), CALL(mprotect), CALL(mremap),
	CALL(perf_event_open), CALL(pipe2), CALL(ppoll), CALL(prctl), CALL(prlimit64),
	CALL(process_vm_readv), CALL(ptrace), CALL(readlinkat), CALL(renameat),
	CALL(rt_sigtimedwait), CALL(rt_tgsigqueueinfo), CALL(seccomp), CALL(setgid),
	CALL(setitimer), CALL(setresgid), CALL(sigaltstack), CALL(statx), CALL(tgkill),
	CALL(timer_create), CALL(timer_delete), CALL(timer_settime), CALL(unlinkat), CALL(unshare),
#ifdef __arm__
	CALL(ftruncate64), CALL(setgid32), CALL(setresgid32), CALL(timer_settime64),
#endif
};
/* clang-format on */

static struct sock_filter filter[BPF_MAXINSNS];
static unsigned short length;

static void emit(unsigned short code, unsigned operand, unsigned char if_so, unsigned char if_not)
{
	CHECK(length < COUNT(filter));
	filter[length++] = (struct sock_filter){ code, if_so, if_not, operand };
}

static void deny_number(unsigned number, unsigned action)
{
	emit(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1);
	emit(BPF_RET | BPF_K, action, 0, 0);
}

static void deny(const char *word, unsigned action)
{
	static const struct {
		const char *name;
		const struct call *calls;
		size_t count;
	} groups[] = {
		{ "@privileged", privileged, COUNT(privileged) },
		{ "@resources", resources, COUNT(resources) },
		{ "", others, COUNT(others) },
	};
	const unsigned short before = length;
	char *end;
	unsigned long number = strtoul(word, &end, 0);

	if (!*end)
		deny_number((unsigned)number, action);
	for (size_t i = 0; i < COUNT(groups); i++)
		for (size_t j = 0; j < groups[i].count; j++)
			if (strcmp(word, groups[i].name) == 0 ||
			    strcmp(word, groups[i].calls[j].name) == 0)
				deny_number(groups[i].calls[j].number, action);
	if (length == before) {
		fprintf(stderr, "deny: unknown call '%s'\n", word);
		exit(2);
	}
}

int main(int argc, char **argv)
{
	if (argc < 4 || (strcmp(argv[1], "kill") != 0 && strcmp(argv[1], "enosys") != 0)) {
		fputs("usage: deny kill|enosys CALL,... PROGRAM ARGUMENT...\n", stderr);
		return 2;
	}

	const unsigned action = strcmp(argv[1], "kill") == 0 ? SECCOMP_RET_KILL_PROCESS
							     : SECCOMP_RET_ERRNO | ENOSYS;

	/* The numbers mean other calls to a program for another processor. */
	emit(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch), 0, 0);
	emit(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCH, 1, 0);
	emit(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS, 0, 0);
	emit(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
	for (char *word = strtok(argv[2], ","); word; word = strtok(NULL, ","))
		deny(word, action);
	emit(BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0);

	const struct sock_fprog program = { length, filter };

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
	execvp(argv[3], argv + 3);
	perror(argv[3]);
	return 127;
}
