#include "launcher/catch_crashes.h"

#include <linux/prctl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "launcher/core_settings.h"
#include "recorder/crash_caps.h"
#include "recorder/crash_handler.h"
#include "runtime/messages.h"
#include "runtime/start.h"
#include "runtime/strings.h"
#include "runtime/system.h"

#define STANDARD_OUTPUT 1
#define DUMPED_CORE 0x80
/* The kernel starts the handler as a child of this thread, with the same root. */
#define KTHREADD 2

struct setup {
	char agent[SYS_PATH_MAX], directory[SYS_PATH_MAX];
	struct crash_caps caps;
	struct crash_state state;
	char pattern[CORE_PATTERN_SIZE];
};

static bool is_seen_by_kernel(const char *path)
{
	struct sys_file ours, theirs;
	struct task_stat stat;

	if (!proc_read_stat(KTHREADD, KTHREADD, &stat) || !stat.is_kernel_thread)
		return false;
	/* A security module may hide the root. The trial crash must then do. */
	if (sys_stat(SYS_CWD, "/proc/2/root/", &theirs))
		return true;
	return !sys_stat(SYS_CWD, path, &ours) &&
	       !sys_stat(SYS_CWD, text_join("/proc/2/root", path, NULL), &theirs) &&
	       ours.device == theirs.device && ours.inode == theirs.inode;
}

static bool check_path(const char *path)
{
	const bool is_seen = is_seen_by_kernel(path);

	if (!is_seen)
		say("the kernel would not find %s, since it runs the handler outside any chroot or "
		    "container. Run crossprof-agent there too.",
		    path);
	return is_seen;
}

static bool find_paths(struct setup *setup, const char *directory)
{
	struct crash_folder folder;
	const long result = crash_folder_open(&folder, directory) ?: crash_folder_try(&folder);
	char link[32];

	if (result) {
		say("cannot write in %s: %s. Choose another directory.", directory,
		    error_text(result));
		return false;
	}
	text_format(link, sizeof(link), "/proc/self/fd/%d", folder.fd);
	sys_read_link(link, setup->directory, sizeof(setup->directory));
	sys_read_link("/proc/self/exe", setup->agent, sizeof(setup->agent));
	return check_path(setup->agent) && check_path(setup->directory);
}

/* The kernel splits the pattern at spaces, among which it counts the byte 0xa0. */
static bool suits_pattern(const char *path)
{
	for (; *path; path++)
		if ((unsigned char)*path <= ' ' || (unsigned char)*path > '~' || *path == '%')
			return false;
	return true;
}

static bool make_pattern(struct setup *setup, const char *agent, const char *directory)
{
	return agent && directory && suits_pattern(agent) && suits_pattern(directory) &&
	       text_format(setup->pattern, sizeof(setup->pattern),
			   "|%s " CRASH_HANDLER_FLAG "%s,%u,%u %s", agent, "%P", setup->caps.files,
			   setup->caps.bytes, directory) < sizeof(setup->pattern);
}

/* Returns the link's path, or null. */
static const char *link_to(const struct setup *setup, const char *name, const char *target)
{
	if (!setup->state.folder || !is_seen_by_kernel(setup->state.folder))
		return NULL;

	const char *link = text_join(setup->state.folder, name, NULL);

	sys(unlinkat, SYS_CWD, link, 0);
	return sys(symlinkat, target, SYS_CWD, link) ? NULL : link;
}

static bool choose_pattern(struct setup *setup)
{
	if (make_pattern(setup, setup->agent, setup->directory) ||
	    make_pattern(setup, link_to(setup, "/agent", setup->agent),
			 link_to(setup, "/directory", setup->directory)))
		return true;
	say("core_pattern has room for only %d bytes, and none for spaces in a path. Give "
	    "crossprof-agent and the directory shorter and plainer paths.",
	    CORE_PATTERN_SIZE - 1);
	return false;
}

/* Lets a child crash. The kernel says whether it has started the handler and given it a core. */
static bool is_handler_run(void)
{
	int status = 0;

	sys_reset_signal(SIGCHLD);

	const int child = sys_fork(SIGCHLD);

	if (!child) {
		const long self = sys(getpid);

		sys(prctl, PR_SET_NAME, CRASH_PROBE_NAME);
		/* A limit of exactly 1 would cancel the dump. */
		sys(prlimit64, 0, RLIMIT_CORE, (uint64_t[2]){ 0 }, NULL);
		sys_reset_signal(SIGQUIT);
		sys_restore_signals(0);
		sys(kill, self, SIGQUIT);
		runtime_exit(0);
	}
	return child < 0 || sys(wait4, child, &status, 0, NULL) < 0 || status & DUMPED_CORE;
}

static bool is_open_to_others(const char *path)
{
	char part[SYS_PATH_MAX];
	struct sys_file file;

	for (const char *at = path; at;) {
		at = text_find(at + 1, '/');
		text_copy(part, sizeof(part), path, at ? (size_t)(at - path) : SIZE_MAX);
		if (!sys_stat(SYS_CWD, part, &file) &&
		    (file.uid || (file.mode & S_IWOTH && !(at && file.mode & S_ISVTX))))
			return true;
	}
	return false;
}

static void warn(const struct setup *setup)
{
	if (crash_state_is_in_memory(setup->agent))
		say("%s is in memory, and will be gone after a restart. For a boot script, copy it "
		    "to the flash.",
		    setup->agent);
	if (is_open_to_others(setup->agent))
		say("another user can replace %s, which the kernel now runs as root. Put it where "
		    "only root can write, and run this again.",
		    setup->agent);
	if (crash_state_is_in_memory(setup->directory))
		say("%s is in memory, so a restart loses the crash files.", setup->directory);
	if (!setup->state.folder)
		say("none of /run, /dev, /var/run and /tmp is a tmpfs. So at the cap, further "
		    "crashes are neither kept nor counted.");
}

static void report(struct setup *setup, const struct core_settings *settings)
{
	const struct crash_caps caps = setup->caps;

	print(STANDARD_OUTPUT,
	      "Each crash now leaves %s/NAME.PID.crash, up to %u file%s and %u KiB in all.\n"
	      "Copy them to the host, and read them there with: crossprof --sysroot ROOT FILE...\n"
	      "The kernel runs %s at each crash, so leave it there.\n\n",
	      setup->directory, caps.files, plural(caps.files), caps.bytes >> 10, setup->agent);
	core_settings_report(settings, &setup->state.memory);
	crash_state_save(&setup->state);
	print(STANDARD_OUTPUT,
	      "\nTo catch crashes after each restart, put this line in a boot script:\n    %s",
	      text_quote(setup->agent));
	print(STANDARD_OUTPUT, " --catch-crashes %s", text_quote(setup->directory));
	if (caps.files != CRASH_DEFAULT_FILES)
		print(STANDARD_OUTPUT, " --max-files %u", caps.files);
	if (caps.bytes != CRASH_DEFAULT_BYTES)
		print(STANDARD_OUTPUT, " --max-size %u", caps.bytes);
	print(STANDARD_OUTPUT, "\n");
	warn(setup);
}

int catch_crashes(const struct plan *plan)
{
	static struct setup setup;
	struct core_settings settings;

	/* Neither Ctrl-C nor a closed pipe may leave it half done. */
	sys_block_signals();
	sys_fill_standard_descriptors();
	setup.caps = plan->crash_caps;
	if (!core_settings_read(&settings))
		return EXIT_OWN_FAILURE;
	crash_state_open(&setup.state);
	if (!find_paths(&setup, plan->crash_directory) || !choose_pattern(&setup) ||
	    !core_settings_apply(&settings, setup.pattern))
		return EXIT_OWN_FAILURE;
	if (!is_handler_run()) {
		core_settings_restore(&settings);
		say("the kernel did not run %s for a trial crash, so nothing was changed. It may "
		    "lack CONFIG_ELF_CORE, or forbid such helpers. dmesg may say more.",
		    setup.agent);
		return EXIT_OWN_FAILURE;
	}
	report(&setup, &settings);
	return 0;
}
