#include "launcher/program.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* This program's own ELF header. It is for the same processor as the libraries. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

bool program_find(const char *name, char *path, size_t size)
{
	const char *search = getenv("PATH");
	struct stat file;

	if (strchr(name, '/'))
		return (size_t)snprintf(path, size, "%s", name) < size && access(path, F_OK) == 0;
	for (const char *at = search ? search : "/bin:/usr/bin";; at++) {
		int length = (int)strcspn(at, ":");

		snprintf(path, size, "%.*s/%s", length ? length : 1, length ? at : ".", name);
		if (stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0)
			return true;
		at += length;
		if (!*at)
			return false;
	}
}

static bool raises_privileges(const char *path, const struct stat *file)
{
	return (file->st_mode & S_ISUID && file->st_uid != getuid()) ||
	       (file->st_mode & S_ISGID && file->st_mode & S_IXGRP && file->st_gid != getgid()) ||
	       (getuid() && getxattr(path, "security.capability", NULL, 0) > 0);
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
	const char *slash = strrchr(loader, '/'), *name = slash ? slash + 1 : loader;

	if (strstr(name, "ld-musl"))
		return LIBC_MUSL;
	if (strstr(name, "-uClibc"))
		return LIBC_UCLIBC;
	/* Android has linker and linker64, and variants of them for its sanitizers. */
	return strncmp(name, "linker", strlen("linker")) == 0 ? LIBC_BIONIC : LIBC_GLIBC;
}

static const char *judge_libc(const char *loader)
{
#define MISMATCH ", and this crossprof-agent was built for " OWN_LIBC_NAME ". "
#define REBUILD "Build the agent with the board's own toolchain"
#define RELINK                                                                                     \
	"The agent supports only glibc and musl. Build the program with one of them, such as "     \
	"with -static -lprofiler"
	static const char *const obstacles[] = {
		[LIBC_GLIBC] = "uses glibc" MISMATCH REBUILD,
		[LIBC_MUSL] = "uses musl" MISMATCH REBUILD,
		[LIBC_UCLIBC] = "uses uClibc" MISMATCH RELINK,
		[LIBC_BIONIC] = "uses Android's libc" MISMATCH RELINK,
	};
	enum libc libc = libc_of(loader);

	return libc == OWN_LIBC ? NULL : obstacles[libc];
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
	if (strstr(loader, "hf.so."))
		return FLOAT_HARD;
	if (strstr(loader, "ld-linux.so.3") || strstr(loader, "ld-musl-arm"))
		return FLOAT_SOFT;
	return FLOAT_UNKNOWN;
}

static const char *judge_float_abi(const ElfW(Ehdr) * header, const char *loader)
{
	enum float_abi abi =
		header->e_machine == EM_ARM ? float_abi_of(header, loader) : FLOAT_UNKNOWN;

#ifdef __ARM_PCS_VFP
	if (abi == FLOAT_SOFT)
		return "is soft-float (armel), and this crossprof-agent is hard-float (armhf). "
		       "Build the agent with the program's toolchain, such as arm-linux-gnueabi";
#else
	if (abi == FLOAT_HARD)
		return "is hard-float (armhf), and this crossprof-agent is soft-float (armel). "
		       "Build the agent with the program's toolchain, such as arm-linux-gnueabihf";
#endif
	return NULL;
}

static const char *judge_loader(const ElfW(Ehdr) * header, const char *loader, size_t size)
{
	/* The kernel refuses a loader's name that has no NUL, and exec then reports that. */
	if (!memchr(loader, '\0', size))
		return NULL;

	const char *obstacle = judge_libc(loader);

	return obstacle ? obstacle : judge_float_abi(header, loader);
}

static struct program_verdict judge_static(const char *bytes, size_t size,
					   const bool wanted[PROFILERS])
{
#define STATIC "is statically linked, so no library can be loaded into it. "
	static const struct {
		const char *mark, *advice;
	} profilers[PROFILERS] = {
		[PROFILER_CPU] = { "PROFILE: interrupts/evictions/bytes", STATIC
				   "Link it with -lprofiler and run it with CPUPROFILE=FILE" },
		[PROFILER_HEAP] = { "HEAP_PROFILE_MAX_MEMORY",
				    STATIC "Link it with -lheapprofiler" },
	};

	for (size_t i = 0; i < PROFILERS; i++)
		if (wanted[i] && !memmem(bytes, size, profilers[i].mark, strlen(profilers[i].mark)))
			return (struct program_verdict){ profilers[i].advice, false };
	return (struct program_verdict){ NULL, true };
}

static struct program_verdict judge_elf(const char *bytes, size_t size,
					const bool wanted[PROFILERS])
{
	const ElfW(Ehdr) *header = (const void *)bytes;
	ElfW(Phdr) segment;

	if (header->e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS] ||
	    header->e_machine != own_header.e_machine)
		return (struct program_verdict){
			"is built for another processor than this "
			"crossprof-agent. Build the agent with its toolchain",
			false
		};
	for (size_t i = 0, at = header->e_phoff;
	     i < header->e_phnum && at < size && size - at >= sizeof(segment);
	     i++, at += sizeof(segment)) {
		memcpy(&segment, bytes + at, sizeof(segment));
		if (segment.p_type == PT_INTERP && segment.p_offset < size &&
		    segment.p_filesz <= size - segment.p_offset)
			return (struct program_verdict){
				judge_loader(header, bytes + segment.p_offset, segment.p_filesz),
				false
			};
	}
	return judge_static(bytes, size, wanted);
}

struct program_verdict program_inspect(const char *path, const bool wanted[PROFILERS])
{
	struct program_verdict verdict = { 0 };
	struct stat file;

	if (stat(path, &file) != 0 || !S_ISREG(file.st_mode))
		return verdict;
	if (raises_privileges(path, &file)) {
		verdict.obstacle =
			"is setuid, setgid or has file capabilities, so the loader ignores "
			"the profiler. Run it as its owner, or run a plain copy of it";
		return verdict;
	}

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t size = (size_t)file.st_size;

	if (fd < 0)
		return verdict;

	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);

	close(fd);
	if (bytes == MAP_FAILED)
		return verdict;
	if (size >= sizeof(ElfW(Ehdr)) && memcmp(bytes, ELFMAG, SELFMAG) == 0)
		verdict = judge_elf(bytes, size, wanted);
	munmap(bytes, size);
	return verdict;
}
