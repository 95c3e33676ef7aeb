#include "agents.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "elf/image.h"

static bool contains(struct bytes bytes, const char *text)
{
	return bytes.size && memmem(bytes.data, bytes.size, text, strlen(text));
}

static enum libc libc_of(struct bytes loader)
{
	if (!loader.size)
		return LIBC_ANY;
	if (contains(loader, "ld-musl"))
		return LIBC_MUSL;
	return contains(loader, "uClibc") || contains(loader, "/linker") ? LIBC_OTHER : LIBC_GLIBC;
}

struct abi abi_of_program(struct bytes start)
{
	struct elf_image image;
	struct bytes loader = { 0 };
	Elf32_Ehdr header;

	if (!elf_image_read(start, &image))
		return (struct abi){ 0 };
	EACH (segment, image.segments)
		if (segment->type == PT_INTERP)
			loader = elf_image_contents(&image, segment);
	RELEASE(image.segments);
	memcpy(&header, start.data, sizeof(header));
	/* Old linkers set no flag, and the loader's name then tells. */
	return (struct abi){ .machine = image.machine,
			     .is_soft_float = image.machine == EM_ARM &&
					      !(header.e_flags & EF_ARM_ABI_FLOAT_HARD) &&
					      !contains(loader, "hf.so."),
			     .libc = libc_of(loader),
			     .is_big_endian = image.big_endian };
}

struct abi abi_of_kernel(const char *machine)
{
	/* A 64-bit kernel shows a 32-bit personality as armv8l. */
	const bool is_arm = starts_with(machine, "arm") && strcmp(machine, "arm64") != 0;

	return (struct abi){
		.machine = is_arm ? EM_ARM
			   : starts_with(machine, "aarch64") || strcmp(machine, "arm64") == 0
				   ? EM_AARCH64
			   : strcmp(machine, "x86_64") == 0 ? EM_X86_64
							    : 0,
		.is_soft_float = starts_with(machine, "armv4") || starts_with(machine, "armv5"),
		.libc = LIBC_GLIBC,
		.is_big_endian = ends_with(machine, "b") || ends_with(machine, "_be"),
	};
}

static bool is_any_arm(struct abi abi)
{
	return abi.machine == EM_ARM || abi.machine == EM_AARCH64;
}

bool abi_is_related(struct abi a, struct abi b)
{
	return a.machine == b.machine || (is_any_arm(a) && is_any_arm(b));
}

const char *abi_name(struct pool *pool, struct abi abi)
{
	static const char *const libcs[] = { "", " with glibc", " with musl",
					     " with neither glibc nor musl" };

	return pool_format(pool, "%s%s",
			   abi.machine == EM_AARCH64  ? "aarch64"
			   : abi.machine == EM_X86_64 ? "x86-64"
			   : abi.is_soft_float        ? "armel"
						      : "armhf",
			   libcs[abi.libc]);
}

const char *abi_build_advice(struct pool *pool, struct abi abi)
{
	if (abi.is_big_endian || (!is_any_arm(abi) && abi.machine != EM_X86_64))
		return NULL;
	return pool_format(
		pool,
		"In crossprof's source, run `make agent CROSS_COMPILE=%s-linux-%s%s-`, or "
		"the same with the prefix of the board's own toolchain. For an installed "
		"crossprof, use `make install` in place of `make agent`",
		abi.machine == EM_ARM       ? "arm"
		: abi.machine == EM_AARCH64 ? "aarch64"
					    : "x86_64",
		abi.libc == LIBC_MUSL ? "musl" : "gnu",
		abi.machine != EM_ARM ? ""
		: abi.is_soft_float   ? "eabi"
				      : "eabihf");
}

/* A triplet's name need not tell the libc, so the library beside the agent is asked. */
static struct abi abi_of_agent(struct pool *pool, const char *path)
{
	struct file_contents library = { 0 };

	file_load(pool_format(pool, "%s/libprofiler.so", path_directory(pool, path)), &library,
		  &(struct error){ "" });

	struct abi abi = abi_of_program(library.bytes);

	abi.libc = contains(library.bytes, "GLIBC_2.") ? LIBC_GLIBC : LIBC_MUSL;
	file_unload(&library);
	return abi;
}

enum fit {
	FITS_EXACTLY,
	FITS_PROCESSOR,
	FITS_KERNEL,
	FITS_NOT,
};

static enum fit fit_of(struct abi agent, struct abi kernel, struct abi program)
{
	if (agent.is_big_endian != program.is_big_endian)
		return FITS_NOT;
	if (agent.machine != program.machine)
		return agent.machine == EM_AARCH64 && kernel.machine == EM_AARCH64 ? FITS_KERNEL
										   : FITS_NOT;
	return program.libc == LIBC_ANY || (agent.libc == program.libc &&
					    agent.is_soft_float == program.is_soft_float)
		       ? FITS_EXACTLY
		       : FITS_PROCESSOR;
}

void agents_list(struct search *search, struct abi kernel, struct abi program, agent_list *agents)
{
	string_list paths = { 0 };

	search_list_agents(search, "board/crossprof-agent", &paths);
	for (enum fit fit = 0; fit < FITS_NOT; fit++)
		EACH (path, paths)
			if (fit_of(abi_of_agent(&search->pool, *path), kernel, program) == fit)
				*PUSH(*agents) = (struct agent){ *path, fit == FITS_EXACTLY };
	RELEASE(paths);
}
