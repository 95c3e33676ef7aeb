#include "launcher/program.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/allocate.h"
#include "runtime/messages.h"
#include "runtime/start.h"
#include "runtime/strings.h"
#include "runtime/system.h"
#include "runtime/variables.h"

#define NO_OBSTACLE ((struct program_verdict){ 0 })
#define OBSTACLE(why, what_to_do)                                                                  \
	((struct program_verdict){ .obstacle = (why), .remedy = (what_to_do) })

/* This program's own ELF header. It is for the same processor as the libraries. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

bool program_find(const char *name, char *path, size_t size)
{
	const char *search = variable_get("PATH");
	struct sys_file file;

	if (text_find(name, '/'))
		return text_format(path, size, "%s", name) < size &&
		       !sys(faccessat, SYS_CWD, path, F_OK);
	for (const char *at = search ? search : "/bin:/usr/bin"; at;) {
		const char *colon = text_find(at, ':');
		char directory[SYS_PATH_MAX];

		text_copy(directory, sizeof(directory), at,
			  colon ? (size_t)(colon - at) : SIZE_MAX);
		if (text_format(path, size, "%s/%s", *directory ? directory : ".", name) < size &&
		    !sys_stat(SYS_CWD, path, &file) && S_ISREG(file.mode) &&
		    !sys(faccessat, SYS_CWD, path, X_OK))
			return true;
		at = colon ? colon + 1 : NULL;
	}
	return false;
}

int program_exec(const char *path, char **words, char **variables)
{
	long result = sys(execve, path, words, variables);
	char magic[SELFMAG + 1];

	if (result == -ENOEXEC &&
	    !(sys_read_text(SYS_CWD, path, magic, sizeof(magic)) && text_equal(magic, ELFMAG))) {
		size_t count = 0;

		while (words[count])
			count++;

		/* As with execvp, a file in no known format is a shell script. */
		const char **script = allocate((count + 2) * sizeof(*script));

		__builtin_memcpy(script + 1, words, count * sizeof(*words));
		script[0] = "/bin/sh";
		script[1] = path;
		sys(execve, *script, script, variables);
	}
	say("cannot run %s: %s", path, error_text(result));
	return result == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static bool raises_privileges(const char *path, const struct sys_file *file)
{
	return (file->mode & S_ISUID && file->uid != sys_uid()) ||
	       (file->mode & S_ISGID && file->mode & S_IXGRP && file->gid != sys_gid()) ||
	       (sys_uid() && sys(getxattr, path, "security.capability") > 0);
}

enum libc {
	LIBC_GLIBC,
	LIBC_MUSL,
	LIBC_UCLIBC,
	LIBC_BIONIC,
};

/* uClibc defines __GLIBC__ too, and musl defines nothing. */
#if defined(__UCLIBC__)
#define OWN_LIBC LIBC_UCLIBC
#define OWN_LIBC_NAME "uClibc"
#elif defined(__GLIBC__)
#define OWN_LIBC LIBC_GLIBC
#define OWN_LIBC_NAME "glibc"
#else
#define OWN_LIBC LIBC_MUSL
#define OWN_LIBC_NAME "musl"
#endif

static enum libc libc_of(const char *loader)
{
	const char *slash = text_find_last(loader, '/'), *name = slash ? slash + 1 : loader;

	if (text_contains(name, "ld-musl"))
		return LIBC_MUSL;
	if (text_contains(name, "-uClibc"))
		return LIBC_UCLIBC;
	/* Android has linker and linker64, and variants of them for its sanitizers. */
	return text_after(name, "linker") ? LIBC_BIONIC : LIBC_GLIBC;
}

static struct program_verdict judge_libc(const char *loader)
{
#define MISMATCH ", and this crossprof-agent was built for " OWN_LIBC_NAME
#define REBUILD "Build the agent with the board's own toolchain"
#define RELINK                                                                                     \
	"The agent supports only glibc and musl. Build the program with one of them, such as "     \
	"with -static -lprofiler"
	static const struct program_verdict verdicts[] = {
		[LIBC_GLIBC] = { .obstacle = "uses glibc" MISMATCH, .remedy = REBUILD },
		[LIBC_MUSL] = { .obstacle = "uses musl" MISMATCH, .remedy = REBUILD },
		[LIBC_UCLIBC] = { .obstacle = "uses uClibc" MISMATCH, .remedy = RELINK },
		[LIBC_BIONIC] = { .obstacle = "uses Android's libc" MISMATCH, .remedy = RELINK },
	};
	enum libc libc = libc_of(loader);

	return libc == OWN_LIBC ? NO_OBSTACLE : verdicts[libc];
}

/* Older C libraries' elf.h lacks these two bits of e_flags. */
enum float_abi {
	FLOAT_UNKNOWN = 0,
	FLOAT_SOFT = 0x200,
	FLOAT_HARD = 0x400,
};

static enum float_abi float_abi_of(const ElfW(Ehdr) * header, const char *loader)
{
	/* The bits have this meaning from version 5 of the EABI on, and old linkers set neither. */
	unsigned bits = EF_ARM_EABI_VERSION(header->e_flags) >= EF_ARM_EABI_VER5
				? header->e_flags & (FLOAT_SOFT | FLOAT_HARD)
				: 0;

	if (bits == FLOAT_SOFT || bits == FLOAT_HARD)
		return (enum float_abi)bits;
	if (text_contains(loader, "hf.so."))
		return FLOAT_HARD;
	if (text_contains(loader, "ld-linux.so.3") || text_contains(loader, "ld-musl-arm"))
		return FLOAT_SOFT;
	return FLOAT_UNKNOWN;
}

static struct program_verdict judge_float_abi(const ElfW(Ehdr) * header, const char *loader)
{
	enum float_abi abi =
		header->e_machine == EM_ARM ? float_abi_of(header, loader) : FLOAT_UNKNOWN;

#ifdef __ARM_PCS_VFP
	if (abi == FLOAT_SOFT)
		return OBSTACLE(
			"is soft-float (armel), and this crossprof-agent is hard-float (armhf)",
			"Build the agent with the program's toolchain, such as arm-linux-gnueabi");
#else
	if (abi == FLOAT_HARD)
		return OBSTACLE(
			"is hard-float (armhf), and this crossprof-agent is soft-float (armel)",
			"Build the agent with the program's toolchain, such as "
			"arm-linux-gnueabihf");
#endif
	return NO_OBSTACLE;
}

static struct program_verdict judge_loader(const ElfW(Ehdr) * header, const char *loader,
					   size_t size)
{
	/* The kernel refuses a loader's name that does not end with a NUL, and exec says so. */
	if (!size || loader[size - 1])
		return NO_OBSTACLE;

	const struct program_verdict verdict = judge_libc(loader);

	return verdict.obstacle ? verdict : judge_float_abi(header, loader);
}

static struct program_verdict judge_static(const char *bytes, size_t size,
					   const bool wanted[PROFILERS])
{
	static const struct {
		const char *mark, *advice;
	} profilers[PROFILERS] = {
		[PROFILER_CPU] = { "PROFILE: interrupts/evictions/bytes",
				   "Link it with -lprofiler and run it with CPUPROFILE=FILE" },
		[PROFILER_HEAP] = { "HEAP_PROFILE_MAX_MEMORY", "Link it with -lheapprofiler" },
	};

	for (size_t i = 0; i < PROFILERS; i++)
		if (wanted[i] && !text_search(bytes, size, profilers[i].mark))
			return OBSTACLE("is statically linked", profilers[i].advice);
	return (struct program_verdict){ .has_agent = true };
}

static struct program_verdict judge_elf(const char *bytes, size_t size,
					const bool wanted[PROFILERS])
{
	const ElfW(Ehdr) *header = (const void *)bytes;
	ElfW(Phdr) segment;

	if (header->e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS] ||
	    header->e_machine != own_header.e_machine)
		return OBSTACLE("is built for another processor than this crossprof-agent",
				"Build the agent with its toolchain");
	for (size_t i = 0, at = header->e_phoff;
	     i < header->e_phnum && at < size && size - at >= sizeof(segment);
	     i++, at += sizeof(segment)) {
		__builtin_memcpy(&segment, bytes + at, sizeof(segment));
		if (segment.p_type == PT_INTERP && segment.p_offset < size &&
		    segment.p_filesz <= size - segment.p_offset)
			return judge_loader(header, bytes + segment.p_offset, segment.p_filesz);
	}
	return judge_static(bytes, size, wanted);
}

struct program_verdict program_inspect(const char *path, const bool wanted[PROFILERS])
{
	struct program_verdict verdict = { 0 };
	struct sys_file file;
	void *bytes;

	if (sys_stat(SYS_CWD, path, &file) || !S_ISREG(file.mode))
		return verdict;
	if (raises_privileges(path, &file))
		return (struct program_verdict){
			.obstacle = "is setuid, setgid or has file capabilities",
			.remedy = "Run it as its owner, or run a plain copy of it",
			.needs_root = true
		};

	const int fd = sys_open(SYS_CWD, path, O_RDONLY);
	const size_t size = (size_t)file.size;

	if (fd < 0)
		return verdict;

	const long result = sys_map(&bytes, size, PROT_READ, MAP_PRIVATE, fd);

	sys(close, fd);
	if (result)
		return verdict;
	if (size >= sizeof(ElfW(Ehdr)) && __builtin_memcmp(bytes, ELFMAG, SELFMAG) == 0)
		verdict = judge_elf(bytes, size, wanted);
	sys_release(bytes, size);
	return verdict;
}
